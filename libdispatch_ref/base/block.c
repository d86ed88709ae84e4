#include "base/block.h"

#include "base/checked.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Smaller blocks come from malloc. So do all under AddressSanitizer, which then sees their ends. */
#ifdef __SANITIZE_ADDRESS__
#define LEAST_MAPPED_BYTES SIZE_MAX
#else
#define LEAST_MAPPED_BYTES (64 * NCREF_KIB)
#endif

/* Faulting pages in all at once is cheaper, but a size that a file merely claims must stay free. */
#define MOST_POPULATED_BYTES (64 * NCREF_MIB)
#define MOST_IDLE_BYTES (64 * NCREF_MIB)
#define MOST_IDLE_BLOCKS 256

/* Blocks awaiting reuse, the most recently used last. */
static struct {
    pthread_mutex_t lock;
    struct ncref_block blocks[MOST_IDLE_BLOCKS];
    size_t count;
    size_t bytes;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_idle(void)
{
    pthread_mutex_lock(&idle.lock);
}

static void unlock_idle(void)
{
    pthread_mutex_unlock(&idle.lock);
}

NCREF_AT_LOAD(NCREF_LAYER_BASE) static void prepare_for_fork(void)
{
    pthread_atfork(lock_idle, unlock_idle, unlock_idle);
}

size_t ncref_block_footprint(size_t size)
{
    if (size < LEAST_MAPPED_BYTES || size > SIZE_MAX / 2)
        return size;
    /* Sixteen sizes to each doubling, so that blocks of similar sizes can replace each other. */
    size_t step = (size_t)1 << (63 - __builtin_clzll(size) - 4);
    return ncref_ceil_div(size, step) * step;
}

static _Atomic size_t budget_bytes = 256 * NCREF_MIB; /* until the settings are captured */
static _Atomic size_t available_bytes = SIZE_MAX;

void ncref_memory_set_limits(size_t budget, size_t available)
{
    budget_bytes = budget;
    available_bytes = available;
}

size_t ncref_memory_available(void)
{
    return available_bytes;
}

size_t ncref_memory_budget(void)
{
    return budget_bytes;
}

static _Atomic size_t claimed_bytes;

void ncref_memory_claim(size_t before, size_t now)
{
    if (now != before)
        claimed_bytes += now - before;
}

size_t ncref_memory_claimed(void)
{
    return claimed_bytes;
}

size_t ncref_blocks_idle_limit(void)
{
    return ncref_min(ncref_memory_budget() / 8, MOST_IDLE_BYTES);
}

static struct ncref_block remove_idle_locked(size_t position)
{
    struct ncref_block block = idle.blocks[position];
    idle.count--;
    idle.bytes -= block.capacity;
    memmove(&idle.blocks[position], &idle.blocks[position + 1],
            (idle.count - position) * sizeof block);
    return block;
}

static struct ncref_block take_idle(size_t capacity)
{
    struct ncref_block block = {0};
    lock_idle();
    for (size_t i = idle.count; i-- > 0 && !block.data;) {
        size_t offered = idle.blocks[i].capacity;
        if (offered >= capacity && offered - capacity <= capacity / 4)
            block = remove_idle_locked(i);
    }
    unlock_idle();
    return block;
}

/* Unmaps the oldest idle blocks until at most `bytes` and `count` remain. The lock is given up
 * meanwhile. */
static void shrink_idle_locked(size_t bytes, size_t count)
{
    while (idle.bytes > bytes || idle.count > count) {
        struct ncref_block oldest = remove_idle_locked(0);
        unlock_idle();
        munmap(oldest.data, oldest.capacity);
        lock_idle();
    }
}

static struct ncref_block allocate(size_t size)
{
    size_t capacity = ncref_max(ncref_block_footprint(size), 1);
    if (capacity < LEAST_MAPPED_BYTES)
        return (struct ncref_block){.data = malloc(capacity), .capacity = capacity};
    struct ncref_block block = take_idle(capacity);
    if (block.data)
        return block;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (size <= MOST_POPULATED_BYTES ? MAP_POPULATE : 0);
    void *pages = mmap(NULL, capacity, PROT_READ | PROT_WRITE, flags, -1, 0);
    return (struct ncref_block){.data = pages == MAP_FAILED ? NULL : pages, .capacity = capacity};
}

int ncref_block_resize(struct ncref_block *block, size_t size, struct ncref_error *err)
{
    if (!block->data || size > block->capacity) {
        struct ncref_block grown = allocate(ncref_max(size, block->capacity + block->capacity / 2));
        if (!grown.data)
            return NCREF_FAIL(err, NC_ENOMEM, "out of memory for %zu bytes", size);
        if (block->data)
            memcpy(grown.data, block->data, block->size);
        ncref_block_reset(block);
        *block = grown;
    }
    block->size = size;
    return NC_NOERR;
}

void ncref_block_reset(struct ncref_block *block)
{
    size_t limit = ncref_blocks_idle_limit();
    if (block->capacity < LEAST_MAPPED_BYTES) {
        free(block->data);
    } else if (block->capacity > limit) {
        munmap(block->data, block->capacity);
    } else {
        lock_idle();
        shrink_idle_locked(limit - block->capacity, MOST_IDLE_BLOCKS - 1);
        idle.blocks[idle.count++] = *block;
        idle.bytes += block->capacity;
        unlock_idle();
    }
    *block = (struct ncref_block){0};
}

void ncref_blocks_trim(void)
{
    lock_idle();
    shrink_idle_locked(0, 0);
    unlock_idle();
}

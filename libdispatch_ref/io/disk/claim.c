/* The claims are in shared memory. Locks on the cache's own files would depend on a lock server
 * where those are on NFS, and the kernel slows down with thousands of them. */
#include "io/disk/claim.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/disk/folder.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PATIENCE_US 5000000
/* A process that was seen to live this recently is not asked about again. */
#define RECENT_US 5000
#define LONGEST_SLEEP_US 10000

#define BUCKETS 16384
#define BUCKET_SLOTS 8
#define CLOCKS 4096

/* A process is known by a random number, and locks the byte at that offset of the table's file for
 * as long as it lives. A claim is the upper half of its name and that number. */
struct table {
    _Atomic uint64_t claims[BUCKETS][BUCKET_SLOTS];
    _Atomic uint64_t active_us[CLOCKS]; /* when each process last showed progress */
};

static struct table unshared; /* without shared memory, claims still hold among threads */
static struct table *table = &unshared;
static int table_fd = -1;
static _Atomic uint32_t own_number;

static void forget_number(void)
{
    own_number = 0;
}

static void map_table(void)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/dev/shm/ncref-claims-%u", (unsigned)geteuid());
    pthread_atfork(NULL, NULL, forget_number);
    if (ncref_largest_file_bytes() < sizeof *table)
        return;
    table_fd = ncref_open_private(AT_FDCWD, path, O_RDWR | O_CREAT);
    /* A page that is allocated only when it is touched could end the process with SIGBUS. */
    if (table_fd < 0 || posix_fallocate(table_fd, 0, sizeof *table) != 0)
        return;
    void *shared = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, table_fd, 0);
    if (shared != MAP_FAILED)
        table = shared;
}

static struct flock byte_of(uint32_t process)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = process, .l_len = 1};
}

/* The claim that this process would make of a name. */
static uint64_t own_claim(uint64_t name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_table);
    uint32_t none = 0;
    if (own_number == none) {
        uint64_t seed = ncref_now_us() << 22 ^ (uint64_t)getpid();
        uint32_t number = (uint32_t)ncref_max(seed * 0x9e3779b97f4a7c15U >> 32, 1);
        struct flock lock = byte_of(number);
        (void)fcntl(table_fd, F_SETLK, &lock);
        atomic_compare_exchange_strong(&own_number, &none, number);
    }
    return name >> 32 << 32 | own_number;
}

static bool is_in_force(uint64_t claim)
{
    static _Thread_local uint32_t seen;
    static _Thread_local uint64_t seen_us;
    uint32_t process = (uint32_t)claim;
    uint64_t active_us = table->active_us[process % CLOCKS];
    uint64_t now_us = ncref_now_us();
    if (now_us - active_us > PATIENCE_US)
        return false;
    if (process == own_number || (process == seen && now_us - seen_us < RECENT_US))
        return true;
    struct flock lock = byte_of(process);
    if (fcntl(table_fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return false;
    seen = process;
    seen_us = now_us;
    return true;
}

static void renew_claims(void)
{
    uint32_t process = (uint32_t)own_claim(0);
    table->active_us[process % CLOCKS] = ncref_now_us();
}

/* The slot that has the name, or else the first free one, or else one whose claim has lapsed. */
static _Atomic uint64_t *choose_slot(uint64_t name, uint64_t *claim)
{
    _Atomic uint64_t *bucket = table->claims[name % BUCKETS];
    _Atomic uint64_t *free_slot = NULL;
    for (size_t i = 0; i < BUCKET_SLOTS; i++) {
        *claim = bucket[i];
        if (*claim == 0 && !free_slot)
            free_slot = &bucket[i];
        else if (*claim != 0 && *claim >> 32 == name >> 32)
            return &bucket[i];
    }
    for (size_t i = 0; !free_slot && i < BUCKET_SLOTS; i++) {
        *claim = bucket[i];
        if (!is_in_force(*claim))
            return &bucket[i];
    }
    *claim = 0;
    return free_slot;
}

bool ncref_claim_try(uint64_t name)
{
    uint64_t own = own_claim(name);
    for (;;) {
        uint64_t before;
        _Atomic uint64_t *slot = choose_slot(name, &before);
        if (!slot) /* the work may then be done twice */
            return true;
        if (before != 0 && is_in_force(before))
            return false;
        renew_claims();
        if (atomic_compare_exchange_strong(slot, &before, own))
            return true;
    }
}

bool ncref_claim_wait(uint64_t name, uint64_t most_us)
{
    uint64_t began_us = ncref_now_us();
    while (!ncref_claim_try(name)) {
        uint64_t waited_us = ncref_now_us() - began_us;
        if (waited_us > most_us)
            return false;
        usleep((useconds_t)ncref_min(waited_us / 4 + 1, LONGEST_SLEEP_US));
    }
    return true;
}

void ncref_claim_release(uint64_t name)
{
    uint64_t own = own_claim(name);
    for (size_t i = 0; i < BUCKET_SLOTS; i++) {
        uint64_t expected = own;
        if (atomic_compare_exchange_strong(&table->claims[name % BUCKETS][i], &expected, 0))
            renew_claims();
    }
}

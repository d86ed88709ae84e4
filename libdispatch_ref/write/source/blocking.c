#include "write/source/blocking.h"

#include "base/block.h"
#include "read/cells/grid.h"

#include <math.h>

#define LOCAL_BATCH_BYTES (2 * NCREF_MIB) /* stays in the processor's cache */
#define REMOTE_BATCH_BYTES (8 * NCREF_MIB)
#define BATCH_BYTES_PER_THREAD (512 * NCREF_KIB)
#define UPLOAD_BYTES_PER_THREAD (32 * NCREF_MIB)

/* Smaller shards are put together in memory, and sent like chunks. */
#define LEAST_STREAMED_LOCAL_BYTES (2 * NCREF_MIB)
#define LEAST_STREAMED_REMOTE_BYTES (16 * NCREF_MIB)
/* What io/write.h needs for an object in a bucket: two parts. */
#define LEAST_WRITER_BYTES (16 * NCREF_MIB)
#define WRITER_SHARE_OF_OBJECT 4000
/* Keeps the open shards well within the usual limit of 1024 open files. */
#define MOST_WRITERS 96

#define GUESSED_STRING_BYTES 64
/* In memory as values, as encoded chunks, and as a shard of those. */
#define COPIES_OF_STRINGS 3
#define MOST_REMOTE_STRING_CHUNKS 64
#define BOOKKEEPING_BYTES_PER_CHUNK 512
#define INDEX_BYTES_PER_CHUNK 32 /* plain and encoded */
#define MOST_SAMPLED_CUTS 4096

struct ncref_copy_limits ncref_copy_limits_for(struct ncref_copy_share share, bool is_source_local,
                                               bool is_destination_local)
{
    uint64_t quarter = share.memory_bytes / 4;
    uint64_t batch = is_source_local ? LOCAL_BATCH_BYTES : REMOTE_BATCH_BYTES;
    uint64_t uploads = is_destination_local ? 4 * batch * share.threads
                                            : ncref_max(share.threads, 2) * UPLOAD_BYTES_PER_THREAD;
    uploads = ncref_min(uploads, quarter);
    /* Freed blocks are kept for reuse, and the engine allows for an eighth of its own part. */
    uint64_t idle = ncref_min(ncref_blocks_idle_limit(), quarter / 2);
    idle -= ncref_min(idle, quarter / 8);
    return (struct ncref_copy_limits){.share = share,
                                      .engine_bytes = quarter - idle,
                                      .upload_bytes = uploads,
                                      .block_bytes = share.memory_bytes - quarter - uploads,
                                      .batch_bytes =
                                          ncref_max(batch, share.threads * BATCH_BYTES_PER_THREAD),
                                      .is_source_local = is_source_local,
                                      .is_destination_local = is_destination_local};
}

struct chooser {
    const struct ncref_copy_array *array;
    const struct ncref_copy_limits *limits;
    int rank;
    const uint64_t *grid;
    struct ncref_grid source;
    uint64_t chunk_bytes;
    uint64_t share_chunks; /* one process's part of the array */
    struct ncref_blocking *blocking;
};

static uint64_t plus(uint64_t a, uint64_t b)
{
    return NCREF_ADD_FITS(a, b, &a) ? a : UINT64_MAX;
}

static uint64_t times(uint64_t a, uint64_t b)
{
    return NCREF_MUL_FITS(a, b, &a) ? a : UINT64_MAX;
}

static uint64_t task_length(const struct chooser *chooser, int axis, uint64_t length)
{
    return ncref_max(length, chooser->array->output->object_chunks[axis]);
}

/* The nearest length at or above `length` that is within an object or of whole objects. */
static uint64_t snapped(const struct chooser *chooser, int axis, uint64_t length)
{
    uint64_t object = chooser->array->output->object_chunks[axis];
    length = ncref_min(length, chooser->grid[axis]);
    if (chooser->blocking->streams && length < ncref_min(object, chooser->grid[axis]))
        return length;
    return ncref_ceil_div(length, object) * object;
}

static uint64_t chunks_in(const struct chooser *chooser, const uint64_t *block)
{
    uint64_t count = 1;
    for (int axis = 0; axis < chooser->rank; axis++)
        count *= ncref_min(block[axis], chooser->grid[axis]);
    return count;
}

/* The shards that a task has open at once. */
static uint64_t writers_of(const struct chooser *chooser, const uint64_t *block)
{
    const uint64_t *object = chooser->array->output->object_chunks;
    bool is_whole = true;
    uint64_t count = 1;
    for (int axis = 0; axis < chooser->rank; axis++) {
        is_whole &= block[axis] >= object[axis];
        count *= ncref_ceil_div(block[axis], object[axis]);
    }
    return !chooser->blocking->streams ? 0 : is_whole ? 1 : count;
}

/* Fills in the costs of a block of this shape, and returns their sum. */
static uint64_t set_costs(const struct chooser *chooser, const uint64_t *block)
{
    const struct ncref_copy_limits *limits = chooser->limits;
    struct ncref_blocking *blocking = chooser->blocking;
    uint64_t chunks = chunks_in(chooser, block);
    uint64_t held = plus(chunks, 2 * ncref_min(chunks, blocking->wave_chunks));
    blocking->block_cost = times(held, plus(chooser->chunk_bytes, BOOKKEEPING_BYTES_PER_CHUNK));
    /* The engine admits one chunk for each read, even past its own limit. */
    if (chooser->source.cell_bytes > limits->engine_bytes / chooser->blocking->lanes / 2)
        blocking->block_cost = plus(blocking->block_cost, 2 * chooser->source.cell_bytes);

    uint64_t writers = writers_of(chooser, block);
    uint64_t wanted =
        ncref_min(limits->upload_bytes / ncref_max(writers, 1), blocking->object_bytes);
    uint64_t least = ncref_max(LEAST_WRITER_BYTES, blocking->object_bytes / WRITER_SHARE_OF_OBJECT);
    uint64_t index_bytes =
        ncref_volume(chooser->rank, chooser->array->output->object_chunks, INDEX_BYTES_PER_CHUNK);
    blocking->writer_bytes = limits->is_destination_local ? 0 : ncref_max(wanted, least);
    blocking->task_cost = times(writers, plus(blocking->writer_bytes, index_bytes));
    return writers > MOST_WRITERS ? UINT64_MAX : plus(blocking->block_cost, blocking->task_cost);
}

static bool fits(const struct chooser *chooser, int axis, uint64_t length, uint64_t most_bytes)
{
    uint64_t block[NCREF_MAX_RANK];
    memcpy(block, chooser->blocking->block, sizeof block);
    block[axis] = length;
    return chunks_in(chooser, block) <= chooser->share_chunks &&
           set_costs(chooser, block) <= most_bytes;
}

/* The longest length up to `wanted` that fits, or else the present one. */
static uint64_t longest_fitting(const struct chooser *chooser, int axis, uint64_t wanted,
                                uint64_t most_bytes)
{
    uint64_t low = chooser->blocking->block[axis];
    for (uint64_t high = ncref_min(wanted, chooser->grid[axis]) + 1; low + 1 < high;) {
        uint64_t middle = low + (high - low) / 2;
        *(fits(chooser, axis, snapped(chooser, axis, middle), most_bytes) ? &low : &high) = middle;
    }
    return low == chooser->blocking->block[axis] ? low : snapped(chooser, axis, low);
}

/* The least that the engine can read of the source along an axis. */
static uint64_t source_length(const struct chooser *chooser, int axis)
{
    return axis <= chooser->source.split_axis ? 1 : ncref_max(chooser->array->main->chunk[axis], 1);
}

/* Whether a cut before the destination's chunk `position` goes through a chunk of the source. */
static bool splits_source(const struct chooser *chooser, int axis, uint64_t position)
{
    const struct ncref_copy_array *array = chooser->array;
    uint64_t at = array->taken.first[axis] + position * array->output->stored->chunk[axis];
    if (axis != array->segment_axis || source_length(chooser, axis) == 1)
        return at % source_length(chooser, axis) != 0;
    const struct ncref_segment *segment = ncref_copy_segment_at(array, at);
    return segment->layout && (at - segment->start) % segment->chunk[axis] != 0;
}

/* How often a source chunk is read on average, as far as blocks of `length` along this axis go. */
static double reads_along(const struct chooser *chooser, int axis, uint64_t length)
{
    uint64_t task = task_length(chooser, axis, length);
    uint64_t position = 0;
    uint64_t splits = 0;
    for (int cuts = 0; cuts < MOST_SAMPLED_CUTS && position < chooser->grid[axis]; cuts++) {
        splits += position > 0 && splits_source(chooser, axis, position);
        position = ncref_min(position + length, (position / task + 1) * task);
    }
    uint64_t covered =
        ncref_min(position, chooser->grid[axis]) * chooser->array->output->stored->chunk[axis];
    return 1 + (double)splits / (double)ncref_ceil_div(covered, source_length(chooser, axis));
}

struct growth {
    int axis;
    uint64_t length;
    double worth; /* reads saved for memory spent, both as logarithms of factors */
};

static void consider_axis(const struct chooser *chooser, int axis, struct growth *best)
{
    const struct ncref_copy_array *array = chooser->array;
    uint64_t now = chooser->blocking->block[axis];
    double reads = reads_along(chooser, axis, now);
    if (reads <= 1)
        return;
    uint64_t source = source_length(chooser, axis);
    uint64_t object = array->output->object_chunks[axis];
    uint64_t aligned = source / ncref_gcd(source, array->output->stored->chunk[axis]);
    uint64_t aligned_objects =
        source / ncref_gcd(source, array->output->stored->chunk[axis] * object);
    const uint64_t wanted[] = {aligned, times(aligned_objects, object), 2 * now,
                               chooser->grid[axis]};
    for (size_t i = 0; i < NCREF_COUNT_OF(wanted); i++) {
        uint64_t length = longest_fitting(chooser, axis, wanted[i], chooser->limits->block_bytes);
        if (length <= now)
            continue;
        double worth =
            log(reads / reads_along(chooser, axis, length)) / log((double)length / (double)now);
        if (worth > best->worth)
            *best = (struct growth){axis, length, worth};
    }
}

/* Grows the block where that saves most, until each source chunk is read once or memory is out. */
static void grow_to_save_reads(const struct chooser *chooser)
{
    for (;;) {
        struct growth best = {0};
        for (int axis = chooser->rank - 1; axis >= 0; axis--)
            consider_axis(chooser, axis, &best);
        if (best.length == 0)
            return;
        chooser->blocking->block[best.axis] = best.length;
    }
}

/* Grows a small block by whole multiples, which adds no cuts, and without opening more shards. */
static void grow_to_batch(const struct chooser *chooser)
{
    const struct ncref_copy_limits *limits = chooser->limits;
    uint64_t *block = chooser->blocking->block;
    uint64_t wanted =
        ncref_max(limits->batch_bytes / plus(chooser->chunk_bytes, BOOKKEEPING_BYTES_PER_CHUNK),
                  ncref_ceil_div(limits->share.threads, chooser->blocking->lanes));
    if (limits->share.count > 1) /* many blocks make for even shares */
        wanted = ncref_min(wanted, ncref_ceil_div(chooser->share_chunks, chooser->blocking->lanes));
    for (int axis = chooser->rank - 1; axis >= 0; axis--) {
        uint64_t end = chooser->blocking->streams ? task_length(chooser, axis, block[axis])
                                                  : chooser->grid[axis];
        end = ncref_min(end, chooser->grid[axis]);
        set_costs(chooser, block);
        uint64_t most_bytes =
            plus(chooser->blocking->task_cost, limits->block_bytes / chooser->blocking->lanes);
        uint64_t length = ncref_min(block[axis] * (wanted / chunks_in(chooser, block)), end);
        length = longest_fitting(chooser, axis, length, ncref_min(most_bytes, limits->block_bytes));
        block[axis] = length < end ? length - length % block[axis] : length;
        if (length < end)
            return;
    }
}

static void choose_waves(const struct chooser *chooser)
{
    const struct ncref_copy_array *array = chooser->array;
    const struct ncref_copy_limits *limits = chooser->limits;
    struct ncref_blocking *blocking = chooser->blocking;
    uint64_t spare_bytes = limits->block_bytes / 16;
    uint64_t least_streamed =
        limits->is_destination_local ? LEAST_STREAMED_LOCAL_BYTES : LEAST_STREAMED_REMOTE_BYTES;
    uint64_t object_chunks = chunks_in(chooser, array->output->object_chunks);
    blocking->object_bytes = times(object_chunks, chooser->chunk_bytes);
    blocking->streams = array->output->stored->sharding && object_chunks > 1 &&
                        blocking->object_bytes > ncref_min(least_streamed, 2 * spare_bytes);
    uint64_t wave = ncref_max(limits->batch_bytes / chooser->chunk_bytes, limits->share.threads);
    wave = ncref_max(ncref_min(wave, spare_bytes / chooser->chunk_bytes), 1);
    blocking->wave_chunks = blocking->streams ? wave : ncref_max(wave, object_chunks);
}

void ncref_blocking_choose(const struct ncref_copy_array *array,
                           const struct ncref_copy_limits *limits, struct ncref_blocking *blocking)
{
    const struct ncref_layout *stored = array->output->stored;
    size_t value_bytes = array->output->is_text ? GUESSED_STRING_BYTES : array->output->value_size;
    struct chooser chooser = {
        .array = array,
        .limits = limits,
        .rank = stored->rank,
        .grid = stored->grid,
        .source = {.split_axis = -1,
                   .cell_bytes = ncref_volume(stored->rank, array->main->chunk, value_bytes)},
        .chunk_bytes = ncref_volume(stored->rank, stored->chunk, value_bytes),
        .share_chunks = ncref_ceil_div(stored->chunk_count, limits->share.count),
        .blocking = blocking};
    if (!array->takes_elements)
        ncref_grid_init(&chooser.source, array->var, array->main);
    *blocking = (struct ncref_blocking){0};
    choose_waves(&chooser);
    /* More blocks than cores are of use only while lanes wait for the network. Otherwise they would
     * all be ready at once, and their uploads would start late. */
    bool waits = !limits->is_source_local || (blocking->streams && !limits->is_destination_local);
    blocking->lanes =
        waits ? NCREF_MOST_LANES : ncref_min(limits->share.threads + 1, NCREF_MOST_LANES);
    /* The size of strings is only a guess, so one block at a time has all the memory. */
    bool has_many_strings = array->output->is_text && stored->chunk_count > 1;
    if (has_many_strings) {
        blocking->lanes = 1;
        blocking->wave_chunks = stored->chunk_count;
    }

    for (int axis = 0; axis < array->taken.rank; axis++)
        blocking->block[axis] = snapped(&chooser, axis, 1);
    grow_to_save_reads(&chooser);
    grow_to_batch(&chooser);
    set_costs(&chooser, blocking->block);
    if (has_many_strings)
        blocking->block_cost =
            ncref_max(blocking->block_cost,
                      limits->block_bytes - ncref_min(blocking->task_cost, limits->block_bytes));
    blocking->string_bytes = blocking->block_cost / COPIES_OF_STRINGS;
    blocking->string_step =
        limits->is_source_local ? 2 * limits->share.threads : MOST_REMOTE_STRING_CHUNKS;
    for (int axis = 0; axis < array->taken.rank; axis++) {
        blocking->task[axis] = task_length(&chooser, axis, blocking->block[axis]);
        blocking->task_grid[axis] = ncref_ceil_div(chooser.grid[axis], blocking->task[axis]);
    }
}

/* Chooses the shape of an array's blocks, so that the source is read as seldom as memory allows. */
#include "write/transfer/block.h"

#include "io/location.h"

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
#define BOOKKEEPING_BYTES_PER_CHUNK 512
#define INDEX_BYTES_PER_CHUNK 32 /* plain and encoded */
#define MOST_SAMPLED_CUTS 4096

struct ncref_copy_limits ncref_copy_limits_for(struct ncref_copy_share share,
                                               const struct ncref_destination *destination)
{
    struct ncref_copy_limits limits = {share,
                                       .is_source_local = destination->state.is_source_local};
    limits.is_destination_local = ncref_location_is_local(destination->folder.location);
    uint64_t quarter = share.memory_bytes / 4;
    uint64_t batch = limits.is_source_local ? LOCAL_BATCH_BYTES : REMOTE_BATCH_BYTES;
    uint64_t uploads = limits.is_destination_local
                           ? 4 * batch * share.threads
                           : ncref_max(share.threads, 2) * UPLOAD_BYTES_PER_THREAD;
    /* Freed blocks are kept for reuse, and the engine allows for an eighth of its own part. */
    uint64_t idle = ncref_min(ncref_blocks_idle_limit(), quarter / 2);
    limits.engine_bytes = quarter - (idle - ncref_min(idle, quarter / 8));
    limits.upload_bytes = ncref_min(uploads, quarter);
    limits.block_bytes = share.memory_bytes - quarter - limits.upload_bytes;
    limits.batch_bytes = ncref_max(batch, share.threads * BATCH_BYTES_PER_THREAD);
    return limits;
}

/* Both stop at the largest number. */
static uint64_t plus(uint64_t a, uint64_t b)
{
    return NCREF_ADD_FITS(a, b, &a) ? a : UINT64_MAX;
}

static uint64_t times(uint64_t a, uint64_t b)
{
    return NCREF_MUL_FITS(a, b, &a) ? a : UINT64_MAX;
}

static uint64_t task_length(const struct ncref_blocking *blocking, int axis, uint64_t length)
{
    return ncref_max(length, blocking->array->output->object_chunks[axis]);
}

/* The nearest length at or above `length` that is within an object or of whole objects. */
static uint64_t snapped(const struct ncref_blocking *blocking, int axis, uint64_t length)
{
    uint64_t object = blocking->array->output->object_chunks[axis];
    length = ncref_min(length, blocking->grid[axis]);
    if (blocking->streams && length < ncref_min(object, blocking->grid[axis]))
        return length;
    return ncref_ceil_div(length, object) * object;
}

static uint64_t chunks_in(const struct ncref_blocking *blocking, const uint64_t *block)
{
    uint64_t count = 1;
    for (int axis = 0; axis < blocking->rank; axis++)
        count *= ncref_min(block[axis], blocking->grid[axis]);
    return count;
}

/* The shards that a task has open at once. */
static uint64_t writers_of(const struct ncref_blocking *blocking, const uint64_t *block)
{
    const uint64_t *object = blocking->array->output->object_chunks;
    bool is_whole = true;
    uint64_t count = 1;
    for (int axis = 0; axis < blocking->rank; axis++) {
        is_whole &= block[axis] >= object[axis];
        count *= ncref_ceil_div(block[axis], object[axis]);
    }
    return !blocking->streams ? 0 : is_whole ? 1 : count;
}

/* Fills in the costs of a block of this shape, and returns their sum. */
static uint64_t set_costs(struct ncref_blocking *blocking, const uint64_t *block)
{
    const struct ncref_copy_limits *limits = blocking->limits;
    uint64_t chunks = chunks_in(blocking, block);
    uint64_t held = plus(chunks, 2 * ncref_min(chunks, blocking->wave_chunks));
    blocking->block_cost = times(held, plus(blocking->chunk_bytes, BOOKKEEPING_BYTES_PER_CHUNK));
    /* The engine admits one chunk for each read, even past its own limit. */
    if (blocking->source.cell_bytes > limits->engine_bytes / blocking->workers / 2)
        blocking->block_cost = plus(blocking->block_cost, 2 * blocking->source.cell_bytes);

    uint64_t writers = writers_of(blocking, block);
    uint64_t wanted =
        ncref_min(limits->upload_bytes / ncref_max(writers, 1), blocking->object_bytes);
    uint64_t least = ncref_max(LEAST_WRITER_BYTES, blocking->object_bytes / WRITER_SHARE_OF_OBJECT);
    uint64_t index_bytes =
        ncref_volume(blocking->rank, blocking->array->output->object_chunks, INDEX_BYTES_PER_CHUNK);
    blocking->writer_bytes = limits->is_destination_local ? 0 : ncref_max(wanted, least);
    blocking->task_cost = times(writers, plus(blocking->writer_bytes, index_bytes));
    return writers > MOST_WRITERS ? UINT64_MAX : plus(blocking->block_cost, blocking->task_cost);
}

static bool fits(struct ncref_blocking *blocking, int axis, uint64_t length, uint64_t most_bytes)
{
    uint64_t block[NCREF_MAX_RANK];
    memcpy(block, blocking->block, sizeof block);
    block[axis] = length;
    return chunks_in(blocking, block) <= blocking->share_chunks &&
           set_costs(blocking, block) <= most_bytes;
}

/* The longest length up to `wanted` that fits, or else the present one. */
static uint64_t longest_fitting(struct ncref_blocking *blocking, int axis, uint64_t wanted,
                                uint64_t most_bytes)
{
    uint64_t low = blocking->block[axis];
    for (uint64_t high = ncref_min(wanted, blocking->grid[axis]) + 1; low + 1 < high;) {
        uint64_t middle = low + (high - low) / 2;
        *(fits(blocking, axis, snapped(blocking, axis, middle), most_bytes) ? &low : &high) =
            middle;
    }
    return low == blocking->block[axis] ? low : snapped(blocking, axis, low);
}

/* The least that the engine can read of the source along an axis. */
static uint64_t source_length(const struct ncref_blocking *blocking, int axis)
{
    return axis <= blocking->source.split_axis ? 1
                                               : ncref_max(blocking->array->main->chunk[axis], 1);
}

/* Whether a cut before the destination's chunk `position` goes through a chunk of the source. */
static bool splits_source(const struct ncref_blocking *blocking, int axis, uint64_t position)
{
    const struct ncref_copy_array *array = blocking->array;
    uint64_t at = array->slice.first[axis] + position * array->output->stored->chunk[axis];
    if (axis != array->segment_axis || source_length(blocking, axis) == 1)
        return at % source_length(blocking, axis) != 0;
    const struct ncref_segment *segment = ncref_copy_segment_at(array, at);
    return segment->layout && (at - segment->start) % segment->chunk[axis] != 0;
}

/* How often a source chunk is read on average, as far as blocks of `length` along this axis go. */
static double reads_along(const struct ncref_blocking *blocking, int axis, uint64_t length)
{
    uint64_t task = task_length(blocking, axis, length);
    uint64_t position = 0;
    uint64_t splits = 0;
    for (int cuts = 0; cuts < MOST_SAMPLED_CUTS && position < blocking->grid[axis]; cuts++) {
        splits += position > 0 && splits_source(blocking, axis, position);
        position = ncref_min(position + length, (position / task + 1) * task);
    }
    uint64_t covered =
        ncref_min(position, blocking->grid[axis]) * blocking->array->output->stored->chunk[axis];
    return 1 + (double)splits / (double)ncref_ceil_div(covered, source_length(blocking, axis));
}

struct growth {
    int axis;
    uint64_t length;
    double worth; /* reads saved for memory spent, both as logarithms of factors */
};

static void consider_axis(struct ncref_blocking *blocking, int axis, struct growth *best)
{
    const struct ncref_copy_array *array = blocking->array;
    uint64_t now = blocking->block[axis];
    double reads = reads_along(blocking, axis, now);
    if (reads <= 1)
        return;
    uint64_t source = source_length(blocking, axis);
    uint64_t object = array->output->object_chunks[axis];
    uint64_t aligned = source / ncref_gcd(source, array->output->stored->chunk[axis]);
    uint64_t aligned_objects =
        source / ncref_gcd(source, array->output->stored->chunk[axis] * object);
    const uint64_t wanted[] = {aligned, times(aligned_objects, object), 2 * now,
                               blocking->grid[axis]};
    for (size_t i = 0; i < NCREF_COUNT_OF(wanted); i++) {
        uint64_t length = longest_fitting(blocking, axis, wanted[i], blocking->limits->block_bytes);
        if (length <= now)
            continue;
        double worth =
            log(reads / reads_along(blocking, axis, length)) / log((double)length / (double)now);
        if (worth > best->worth)
            *best = (struct growth){axis, length, worth};
    }
}

/* Grows the block where that saves most, until each source chunk is read once or memory is out. */
static void grow_to_save_reads(struct ncref_blocking *blocking)
{
    for (;;) {
        struct growth best = {0};
        for (int axis = blocking->rank - 1; axis >= 0; axis--)
            consider_axis(blocking, axis, &best);
        if (best.length == 0)
            return;
        blocking->block[best.axis] = best.length;
    }
}

/* Grows a small block by whole multiples, which adds no cuts, and without opening more shards. */
static void grow_to_batch(struct ncref_blocking *blocking)
{
    const struct ncref_copy_limits *limits = blocking->limits;
    uint64_t *block = blocking->block;
    uint64_t wanted =
        ncref_max(limits->batch_bytes / plus(blocking->chunk_bytes, BOOKKEEPING_BYTES_PER_CHUNK),
                  ncref_ceil_div(limits->share.threads, blocking->workers));
    if (limits->share.count > 1) /* many blocks make for even shares */
        wanted = ncref_min(wanted, ncref_ceil_div(blocking->share_chunks, blocking->workers));
    for (int axis = blocking->rank - 1; axis >= 0; axis--) {
        uint64_t end =
            blocking->streams ? task_length(blocking, axis, block[axis]) : blocking->grid[axis];
        end = ncref_min(end, blocking->grid[axis]);
        set_costs(blocking, block);
        uint64_t most_bytes = plus(blocking->task_cost, limits->block_bytes / blocking->workers);
        uint64_t length = ncref_min(block[axis] * (wanted / chunks_in(blocking, block)), end);
        length =
            longest_fitting(blocking, axis, length, ncref_min(most_bytes, limits->block_bytes));
        block[axis] = length < end ? length - length % block[axis] : length;
        if (length < end)
            return;
    }
}

static void choose_waves(struct ncref_blocking *blocking)
{
    const struct ncref_copy_array *array = blocking->array;
    const struct ncref_copy_limits *limits = blocking->limits;
    uint64_t spare_bytes = limits->block_bytes / 16;
    uint64_t least_streamed =
        limits->is_destination_local ? LEAST_STREAMED_LOCAL_BYTES : LEAST_STREAMED_REMOTE_BYTES;
    uint64_t object_chunks = chunks_in(blocking, array->output->object_chunks);
    blocking->object_bytes = times(object_chunks, blocking->chunk_bytes);
    blocking->streams = array->output->stored->sharding && object_chunks > 1 &&
                        blocking->object_bytes > ncref_min(least_streamed, 2 * spare_bytes);
    uint64_t wave = ncref_max(limits->batch_bytes / blocking->chunk_bytes, limits->share.threads);
    wave = ncref_max(ncref_min(wave, spare_bytes / blocking->chunk_bytes), 1);
    blocking->wave_chunks = blocking->streams ? wave : ncref_max(wave, object_chunks);
}

void ncref_blocking_choose(const struct ncref_copy_array *array,
                           const struct ncref_copy_limits *limits, struct ncref_blocking *blocking)
{
    const struct ncref_layout *stored = array->output->stored;
    size_t value_bytes = array->output->is_text ? GUESSED_STRING_BYTES : array->output->value_size;
    *blocking = (struct ncref_blocking){
        .array = array,
        .limits = limits,
        .rank = stored->rank,
        .grid = stored->grid,
        .source = {.split_axis = -1,
                   .cell_bytes = ncref_volume(stored->rank, array->main->chunk, value_bytes)},
        .chunk_bytes = ncref_volume(stored->rank, stored->chunk, value_bytes),
        .share_chunks = ncref_ceil_div(stored->chunk_count, limits->share.count)};
    if (!array->takes_elements)
        ncref_grid_init(&blocking->source, array->var, array->main);
    choose_waves(blocking);
    /* More blocks than cores are of use only while workers wait for the network. Otherwise they
     * would all be ready at once, and their uploads would start late. */
    bool waits = !limits->is_source_local || (blocking->streams && !limits->is_destination_local);
    blocking->workers =
        waits ? NCREF_MOST_WORKERS : ncref_min(limits->share.threads + 1, NCREF_MOST_WORKERS);
    /* The size of strings is only a guess, so one block at a time has all the memory. */
    bool has_many_strings = array->output->is_text && stored->chunk_count > 1;
    if (has_many_strings) {
        blocking->workers = 1;
        blocking->wave_chunks = stored->chunk_count;
    }

    for (int axis = 0; axis < array->slice.rank; axis++)
        blocking->block[axis] = snapped(blocking, axis, 1);
    grow_to_save_reads(blocking);
    grow_to_batch(blocking);
    set_costs(blocking, blocking->block);
    if (has_many_strings)
        blocking->block_cost =
            ncref_max(blocking->block_cost,
                      limits->block_bytes - ncref_min(blocking->task_cost, limits->block_bytes));
    for (int axis = 0; axis < array->slice.rank; axis++) {
        blocking->task[axis] = task_length(blocking, axis, blocking->block[axis]);
        blocking->task_grid[axis] = ncref_ceil_div(blocking->grid[axis], blocking->task[axis]);
    }
}

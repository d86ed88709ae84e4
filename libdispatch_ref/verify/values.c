/* Reads a sample of the chunks: one target after another, and then those that the set holds itself.
 * The latter are also compared in passing, part by part, with the targets that they came from. */
#include "verify/verification.h"

#include "base/parallel.h"
#include "sources/hdf5/helpers.h"
#include "verify/compare.h"

#include <math.h>

/* Targets are scanned in batches, or each would cost its own round trips. */
#define MOST_BATCH_TARGETS 32
#define MOST_BATCH_CHUNKS 100000

struct reading {
    struct ncref_verification *verification;
    struct ncref_hdf5_helpers *helpers;
    struct ncref_comparer *comparer;
    struct ncref_map array_vars;
    uint64_t passed_chunks; /* in the sample or not */

    struct ncref_checked_target *batch; /* the first of its targets */
    struct ncref_target_file files[MOST_BATCH_TARGETS];
};

/* Whether the sample has any of `count` things from the one numbered `first` on. */
static bool is_sampled(const struct ncref_verify_options *options, uint64_t first, uint64_t count)
{
    return floor(options->sample_start + (double)(first + count) * options->sample) >
           floor(options->sample_start + (double)first * options->sample);
}

/* Reading a target's one chunk finds all that a check would. Without read-ahead to cover them,
 * though, absent chunks are found much sooner by checks, which run side by side. */
static bool can_check_by_read(const struct reading *reading,
                              const struct ncref_checked_target *target)
{
    const struct ncref_verification *verification = reading->verification;
    const struct ncref_target_chunks *chunks = target->chunks;
    return verification->options->sample >= 1 &&
           verification->dataset->settings->readahead == NCREF_READAHEAD_ALL &&
           chunks->count == 1 && !target->fingerprint && !chunks->condition &&
           ncref_map_get(&reading->array_vars, chunks->index->name);
}

/* Marks the targets whose check waits for their read. Returns the number of chunks in all. */
static uint64_t choose_sample(const struct reading *reading)
{
    const struct ncref_verification *verification = reading->verification;
    uint64_t chunk_count = 0;
    uint64_t inlined_file_count = 0; /* those that gave only inlined values are sampled apart */
    for (size_t i = 0; i < verification->target_count; i++) {
        struct ncref_checked_target *target = &verification->targets[i];
        const struct ncref_target_chunks *chunks = target->chunks;
        if (chunks->count > 0 && is_sampled(verification->options, chunk_count, chunks->count)) {
            target->is_compared = !chunks->ref.is_key && chunks->end > 0;
            target->is_checked_by_read = !target->is_compared && can_check_by_read(reading, target);
        } else if (chunks->count == 0 && target->part_count > 0) {
            target->is_compared = is_sampled(verification->options, inlined_file_count++, 1);
        }
        chunk_count += chunks->count;
    }
    return chunk_count;
}

/* Queues those of the chunks that are in the sample. */
static int read_chunks(struct reading *reading, const struct ncref_target_chunks *chunks,
                       struct ncref_error *err)
{
    const struct ncref_verify_options *options = reading->verification->options;
    for (size_t i = 0; i < chunks->count; i++) {
        ncref_observer_advance(options->observer, 1);
        if (!is_sampled(options, reading->passed_chunks++, 1))
            continue;
        struct ncref_var_chunk *chunk =
            ncref_map_get(&reading->array_vars, chunks->items[i].index->name);
        for (; chunk; chunk = chunk->next_member) {
            chunk->stored = &chunks->items[i];
            NCREF_TRY(ncref_compare_chunk(reading->comparer, chunk, err));
        }
    }
    return NC_NOERR;
}

static int scan_target(void *context, size_t index, struct ncref_error *err)
{
    struct reading *reading = context;
    if (!reading->batch[index].is_compared)
        return NC_NOERR;
    return ncref_target_file_scan(&reading->files[index], reading->verification,
                                  &reading->batch[index], reading->helpers, err);
}

static int read_target(struct reading *reading, size_t index, struct ncref_error *err)
{
    const struct ncref_checked_target *target = &reading->batch[index];
    if (target->is_compared) {
        NCREF_TRY(ncref_comparer_flush(reading->comparer, err));
        ncref_report_target(reading->verification, target);
    }
    if (target->state != NCREF_TARGET_OK && !target->is_checked_by_read) {
        reading->passed_chunks += target->chunks->count;
        ncref_observer_skip(reading->verification->options->observer, target->chunks->count);
        return NC_NOERR;
    }
    NCREF_TRY(ncref_comparer_begin(reading->comparer, &target->chunks->ref,
                                   target->is_compared ? &reading->files[index] : NULL, err));
    NCREF_TRY(read_chunks(reading, target->chunks, err));
    for (size_t i = 0; i < target->part_count; i++)
        NCREF_TRY(ncref_compare_chunk(reading->comparer, &target->parts[i], err));
    return target->is_compared ? ncref_comparer_flush(reading->comparer, err) : NC_NOERR;
}

/* Reads one batch of at most `most` targets, and moves `batch` past them. */
static int read_batch(struct reading *reading, size_t most, struct ncref_error *err)
{
    size_t count = 0;
    bool has_compared = false;
    for (size_t chunks = 0; count < most && chunks < MOST_BATCH_CHUNKS; count++) {
        has_compared |= reading->batch[count].is_compared;
        chunks += reading->batch[count].chunks->count;
    }
    size_t threads = has_compared ? ncref_io_threads(reading->verification->has_remote_targets) : 1;
    int status = ncref_parallel_for(count, threads, scan_target, reading, err);
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR)
            status = read_target(reading, i, err);
        ncref_target_file_reset(&reading->files[i]);
    }
    reading->batch += count;
    return status;
}

static int read_all(struct reading *reading, struct ncref_error *err)
{
    struct ncref_verification *verification = reading->verification;
    NCREF_TRY(ncref_array_vars_init(&reading->array_vars, verification->dataset, err));
    NCREF_TRY(ncref_find_inlined_parts(verification, &reading->array_vars, err));
    uint64_t chunk_count = choose_sample(reading);
    NCREF_TRY(ncref_verify_targets(verification, err));

    NCREF_TRY(ncref_hdf5_helpers_new(&reading->helpers, err));
    NCREF_TRY(ncref_comparer_new(verification, &reading->comparer, err));
    ncref_observer_begin(verification->options->observer, "reading", "chunks", chunk_count);
    const struct ncref_checked_target *end = verification->targets + verification->target_count;
    while (reading->batch < end)
        NCREF_TRY(read_batch(reading, ncref_min(MOST_BATCH_TARGETS, (size_t)(end - reading->batch)),
                             err));
    static const struct ncref_ref set = {.target = "the set"};
    NCREF_TRY(ncref_comparer_begin(reading->comparer, &set, NULL, err));
    if (verification->options->share == 0)
        NCREF_TRY(read_chunks(reading, &verification->references.inlined, err));
    return ncref_comparer_flush(reading->comparer, err);
}

int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err)
{
    struct reading reading = {.verification = verification, .batch = verification->targets};
    int status = read_all(&reading, err);
    if (reading.comparer) /* and so the stage has begun */
        ncref_observer_end(verification->options->observer);
    ncref_comparer_free(reading.comparer);
    ncref_hdf5_helpers_free(reading.helpers);
    ncref_array_vars_reset(&reading.array_vars);
    return status;
}

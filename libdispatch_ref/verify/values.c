/* Reads a sample of the chunks: one target after another, and then those that the set holds itself.
 * The latter are also compared in passing, part by part, with the targets that they came from. */
#include "verify/verification.h"

#include "base/channel.h"
#include "base/parallel.h"
#include "io/location.h"
#include "sources/hdf5/helpers.h"
#include "verify/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of one array in one target; more are only counted. */
#define MOST_PROBLEMS_SHOWN 3
/* Targets are scanned in batches, or each would cost its own round trips. */
#define MOST_BATCH_TARGETS 32
#define MOST_BATCH_CHUNKS 100000

/* A segment that shows a stored array. A compound array has one for each member. */
struct view {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    struct view *next;
};

struct scanned_target {
    struct ncref_original original;
    int status;
    struct ncref_error error;
};

struct reading {
    struct ncref_verification *verification;
    struct ncref_hdf5_helpers *helpers;
    struct ncref_comparer comparer;
    struct ncref_map views;            /* by the array's name */
    struct ncref_inlined_parts *parts; /* for each of all targets */
    uint64_t passed_chunks;            /* in the sample or not */

    size_t batch_start; /* among the verification's targets */
    struct scanned_target batch[MOST_BATCH_TARGETS];

    struct ncref_shown place; /* for messages: the target in hand */
    const struct ncref_chunk_index *array;
    size_t problems; /* of `array` there */
};

static void free_views(void *value)
{
    for (struct view *view = value, *next = NULL; view; view = next) {
        next = view->next;
        free(view);
    }
}

static int add_views(struct reading *reading, const struct ncref_var *var, struct ncref_error *err)
{
    for (size_t i = 0; i < var->segment_count; i++) {
        const struct ncref_chunk_index *index = var->segments[i].index;
        if (!index || index->layout->unreadable)
            continue;
        struct ncref_map_entry *entry =
            ncref_map_add(&reading->views, index->name, strlen(index->name));
        struct view *view = entry ? malloc(sizeof *view) : NULL;
        if (!view)
            return NCREF_FAIL_MEMORY(err);
        *view = (struct view){var, &var->segments[i], entry->value};
        entry->value = view;
    }
    return NC_NOERR;
}

/* Whether the sample has any of `count` things from the one numbered `first` on. */
static bool is_sampled(const struct ncref_verify_options *options, uint64_t first, uint64_t count)
{
    return floor(options->sample_start + (double)(first + count) * options->sample) >
           floor(options->sample_start + (double)first * options->sample);
}

/* Marks the targets that netCDF-C is to read, and returns the number of chunks in all targets. */
static uint64_t choose_compared(const struct reading *reading)
{
    const struct ncref_verification *verification = reading->verification;
    uint64_t chunk_count = 0;
    uint64_t inlined_file_count = 0; /* those that gave only inlined values are sampled apart */
    for (size_t i = 0; i < verification->target_count; i++) {
        struct ncref_checked_target *target = &verification->targets[i];
        const struct ncref_target_chunks *chunks = target->chunks;
        if (chunks->count > 0)
            target->is_compared = !chunks->ref.is_key && chunks->end > 0 &&
                                  is_sampled(verification->options, chunk_count, chunks->count);
        else if (reading->parts[verification->first_target + i].count > 0)
            target->is_compared = is_sampled(verification->options, inlined_file_count++, 1);
        chunk_count += chunks->count;
    }
    return chunk_count;
}

static void turn_to(struct reading *reading, const struct ncref_chunk_index *array)
{
    if (reading->array && reading->problems > MOST_PROBLEMS_SHOWN)
        ncref_report_remark(reading->verification, "%s in %s: %zu more chunks have problems",
                            reading->array->name, reading->place.text,
                            reading->problems - MOST_PROBLEMS_SHOWN);
    reading->array = array;
    reading->problems = 0;
}

static void report_chunk(struct reading *reading, uint64_t number, const char *problem)
{
    if (++reading->problems > MOST_PROBLEMS_SHOWN) {
        reading->verification->counts->problems++;
        return;
    }
    struct ncref_buf key = {0};
    ncref_chunk_key(reading->array->layout, number, &key);
    ncref_report_problem(reading->verification, "%s/%s in %s: %s", reading->array->name,
                         key.failed ? "?" : key.data, reading->place.text, problem);
    ncref_buf_reset(&key);
}

static void take_outcome(void *context, const struct ncref_shown_chunk *chunk,
                         const struct ncref_comparison *outcome)
{
    struct reading *reading = context;
    struct ncref_verify_counts *counts = reading->verification->counts;
    if (chunk->stored->index != reading->array)
        turn_to(reading, chunk->stored->index);
    if (outcome->problem.code != NC_NOERR) {
        report_chunk(reading, chunk->stored->number, outcome->problem.text);
    } else if (chunk->is_part) {
        counts->compared_inlined_values += outcome->equal_values;
    } else {
        counts->decoded_chunks++;
        counts->compared_chunks += !outcome->is_partial;
    }
}

/* Queues those of the chunks that are in the sample. */
static int read_chunks(struct reading *reading, const struct ncref_target_chunks *chunks,
                       const struct ncref_original *original, struct ncref_error *err)
{
    const struct ncref_verify_options *options = reading->verification->options;
    for (size_t i = 0; i < chunks->count; i++) {
        ncref_observer_advance(options->observer, 1);
        if (!is_sampled(options, reading->passed_chunks++, 1))
            continue;
        const struct ncref_stored_chunk *stored = &chunks->items[i];
        for (const struct view *view = ncref_map_get(&reading->views, stored->index->name); view;
             view = view->next) {
            struct ncref_shown_chunk chunk = {.var = view->var,
                                              .segment = view->segment,
                                              .stored = stored,
                                              .has_more_views = view->next != NULL};
            NCREF_TRY(ncref_compare_chunk(&reading->comparer, &chunk, original, err));
        }
    }
    return NC_NOERR;
}

/* One request for the target's first bytes serves its check and its scan, and for a small file also
 * netCDF-C. */
static int check_and_scan(void *context, size_t index, struct ncref_error *err)
{
    struct reading *reading = context;
    const struct ncref_verification *verification = reading->verification;
    struct ncref_checked_target *target = &verification->targets[reading->batch_start + index];
    struct scanned_target *scanned = &reading->batch[index];
    if (!target->is_compared)
        return NC_NOERR;
    struct ncref_original *original = &scanned->original;
    int status =
        ncref_original_fetch_head(original, verification->dataset, &target->chunks->ref, err);
    NCREF_TRY(
        ncref_check_target(verification, target, status == NC_NOERR ? &original->head : NULL, err));
    if (target->state == NCREF_TARGET_SOUND)
        scanned->status = ncref_original_scan(original, reading->helpers, &scanned->error);
    return NC_NOERR;
}

/* Has netCDF-C open the target, if it reads it. */
static int open_target(struct reading *reading, struct scanned_target *scanned,
                       struct ncref_error *err)
{
    struct ncref_comparer *comparer = &reading->comparer;
    int status = scanned->status;
    if (status == NC_NOERR) {
        status = ncref_original_open(&scanned->original, &comparer->netcdf, &scanned->error);
        status = ncref_comparer_keep_crash(comparer, status, &scanned->error);
    }
    /* These lie with the machine, and are no problem of the target. */
    if (status == NC_ENOMEM || status == NCREF_ECHANNEL) {
        *err = scanned->error;
        return status;
    }
    if (status != NC_NOERR && status != NC_ENOTNC)
        ncref_report_problem(reading->verification, "%s", scanned->error.text);
    return NC_NOERR;
}

static int read_target(struct reading *reading, size_t index, struct ncref_error *err)
{
    struct ncref_verification *verification = reading->verification;
    const struct ncref_checked_target *target = &verification->targets[index];
    struct scanned_target *scanned = &reading->batch[index - reading->batch_start];
    struct ncref_comparer *comparer = &reading->comparer;
    if (target->is_compared)
        ncref_report_target(verification, target);
    if (target->state != NCREF_TARGET_SOUND) {
        reading->passed_chunks += target->chunks->count;
        ncref_observer_skip(verification->options->observer, target->chunks->count);
        return NC_NOERR;
    }
    if (target->is_compared)
        NCREF_TRY(open_target(reading, scanned, err));
    const struct ncref_original *original = comparer->netcdf.is_open ? &scanned->original : NULL;
    reading->place = ncref_location_shown(target->chunks->ref.target);
    NCREF_TRY(read_chunks(reading, target->chunks, original, err));
    const struct ncref_inlined_parts *parts = &reading->parts[verification->first_target + index];
    for (size_t i = 0; original && i < parts->count; i++)
        NCREF_TRY(ncref_compare_chunk(comparer, &parts->items[i], original, err));
    NCREF_TRY(ncref_comparer_flush(comparer, err));
    NCREF_TRY(ncref_comparer_keep_crash(comparer, ncref_netcdf_close(&comparer->netcdf, err), err));
    turn_to(reading, NULL);
    if (comparer->crash.code != NC_NOERR)
        ncref_report_problem(verification, "%s was not compared in full: %s", reading->place.text,
                             comparer->crash.text);
    comparer->crash.code = NC_NOERR;
    return NC_NOERR;
}

/* Reads the targets from `batch_start` on that make up one batch, and moves that past them. */
static int read_batch(struct reading *reading, struct ncref_error *err)
{
    const struct ncref_verification *verification = reading->verification;
    const struct ncref_checked_target *targets = &verification->targets[reading->batch_start];
    size_t most = ncref_min(MOST_BATCH_TARGETS, verification->target_count - reading->batch_start);
    size_t count = 0;
    bool has_compared = false;
    for (size_t chunks = 0; count < most && chunks < MOST_BATCH_CHUNKS; count++) {
        has_compared |= targets[count].is_compared;
        chunks += targets[count].chunks->count;
    }
    size_t threads = has_compared ? ncref_io_threads(verification->has_remote_targets) : 1;
    int status = ncref_parallel_for(count, threads, check_and_scan, reading, err);
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR)
            status = read_target(reading, reading->batch_start + i, err);
        ncref_original_reset(&reading->batch[i].original);
    }
    reading->batch_start += count;
    return status;
}

static int read_all(struct reading *reading, struct ncref_error *err)
{
    struct ncref_verification *verification = reading->verification;
    while (reading->batch_start < verification->target_count)
        NCREF_TRY(read_batch(reading, err));
    reading->place = (struct ncref_shown){"the set"};
    if (verification->options->share == 0)
        NCREF_TRY(read_chunks(reading, &verification->all_targets.inlined, NULL, err));
    NCREF_TRY(ncref_comparer_flush(&reading->comparer, err));
    turn_to(reading, NULL);
    return NC_NOERR;
}

static int check_and_read(struct reading *reading, struct ncref_error *err)
{
    struct ncref_verification *verification = reading->verification;
    const struct ncref_dataset *dataset = verification->dataset;
    for (size_t i = 0; i < dataset->var_count; i++)
        NCREF_TRY(add_views(reading, dataset->vars[i], err));
    NCREF_TRY(ncref_inlined_parts_find(dataset, &verification->all_targets, reading->parts, err));
    uint64_t chunk_count = choose_compared(reading);
    NCREF_TRY(ncref_verify_targets(verification, err));

    NCREF_TRY(ncref_hdf5_helpers_new(&reading->helpers, err));
    NCREF_TRY(ncref_reader_new(dataset, &reading->comparer.reader, err));
    ncref_observer_begin(verification->options->observer, "reading", "chunks", chunk_count);
    int status = read_all(reading, err);
    ncref_observer_end(verification->options->observer);
    return status;
}

int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err)
{
    size_t count = verification->all_targets.by_name.count;
    struct reading reading = {.verification = verification,
                              .comparer = {.take_outcome = take_outcome, .context = &reading},
                              .parts = calloc(count + 1, sizeof *reading.parts)};
    if (!reading.parts)
        return NCREF_FAIL_MEMORY(err);
    int status = check_and_read(&reading, err);
    ncref_reader_free(reading.comparer.reader);
    ncref_comparer_reset(&reading.comparer);
    ncref_hdf5_helpers_free(reading.helpers);
    for (size_t i = 0; i < count; i++)
        free(reading.parts[i].items);
    free(reading.parts);
    ncref_map_reset(&reading.views, free_views);
    return status;
}

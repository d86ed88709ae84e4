/* --deep: one target after another, and then the chunks that the set holds itself. Those are also
 * compared in passing, part by part, with the targets that they came from. */
#include "verify/verification.h"

#include "base/channel.h"
#include "base/parallel.h"
#include "io/location.h"
#include "ranks/ranks.h"
#include "verify/compare.h"

#include <stdlib.h>
#include <string.h>

/* Of one array in one target; more are only counted. */
#define MOST_FAULTS_SHOWN 3
/* Targets are scanned in batches, or each would cost its own round trips. */
#define MOST_BATCH_TARGETS 32
#define MOST_BATCH_CHUNKS 100000

/* A variable that shows an array. A compound's has several. */
struct viewer {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    struct viewer *next;
};

struct target {
    const struct ncref_target_uses *uses;
    const struct ncref_inlined_parts *parts;
    bool is_compared;
    struct ncref_original original;
    int status;
    struct ncref_error error;
};

struct reading {
    struct ncref_verification *verification;
    struct ncref_comparer comparer;
    struct ncref_map viewers; /* by the array's path */
    struct ncref_inlined inlined;
    double owed_files; /* as `owed`, for the targets that gave only inlined values */
    struct target batch[MOST_BATCH_TARGETS];

    struct ncref_shown place; /* for messages: the target in hand */
    const struct ncref_node *node;
    size_t faults; /* of `node` there */
};

static void free_viewers(void *value)
{
    for (struct viewer *viewer = value, *next = NULL; viewer != NULL; viewer = next) {
        next = viewer->next;
        free(viewer);
    }
}

static int index_viewers(struct reading *reading, const struct ncref_var *var,
                         struct ncref_error *err)
{
    for (size_t i = 0; i < var->segment_count; i++) {
        const struct ncref_node *node = var->segments[i].node;
        if (node == NULL || node->array->unreadable != NULL)
            continue;
        struct ncref_map_entry *entry =
            ncref_map_add(&reading->viewers, node->path, strlen(node->path));
        struct viewer *viewer = entry != NULL ? malloc(sizeof *viewer) : NULL;
        if (viewer == NULL)
            return NCREF_FAIL_MEMORY(err);
        *viewer = (struct viewer){var, &var->segments[i], entry->value};
        entry->value = viewer;
    }
    return NC_NOERR;
}

static bool draw(double *owed, double share)
{
    *owed += share;
    if (*owed < 1)
        return false;
    *owed -= 1;
    return true;
}

static bool is_in_sample(struct ncref_verification *verification)
{
    ncref_progress_add(&verification->progress, 1);
    return draw(&verification->owed, verification->share);
}

static void turn_to(struct reading *reading, const struct ncref_node *node)
{
    if (reading->node != NULL && reading->faults > MOST_FAULTS_SHOWN)
        ncref_verification_remark(reading->verification, "%s in %s: %zu more chunks have problems",
                                  reading->node->path, reading->place.text,
                                  reading->faults - MOST_FAULTS_SHOWN);
    reading->node = node;
    reading->faults = 0;
}

static void report(struct reading *reading, const struct ncref_target_use *use, const char *problem)
{
    if (++reading->faults > MOST_FAULTS_SHOWN) {
        reading->verification->problems++;
        return;
    }
    struct ncref_buf key = {0};
    ncref_chunk_key(use->node->array, use->chunk, &key);
    ncref_verification_fault(reading->verification, "%s/%s in %s: %s", use->node->path,
                             key.failed ? "?" : key.data, reading->place.text, problem);
    ncref_buf_reset(&key);
}

static void note_finding(void *context, const struct ncref_shown_chunk *chunk,
                         const struct ncref_finding *finding)
{
    struct reading *reading = context;
    struct ncref_verification *verification = reading->verification;
    if (chunk->use->node != reading->node)
        turn_to(reading, chunk->use->node);
    if (finding->problem.code != NC_NOERR) {
        report(reading, chunk->use, finding->problem.text);
    } else if (chunk->part != NULL) {
        verification->compared_inlined_values += finding->equal_values;
    } else {
        verification->decoded_chunks++;
        verification->compared_chunks += !finding->is_partial;
    }
}

/* Queues those of the chunks that are in the sample. */
static int read_chunks(struct reading *reading, const struct ncref_target_use *uses, size_t count,
                       const struct ncref_original *original, struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_in_sample(reading->verification))
            continue;
        for (const struct viewer *viewer = ncref_map_get(&reading->viewers, uses[i].node->path);
             viewer != NULL; viewer = viewer->next) {
            struct ncref_shown_chunk chunk = {.var = viewer->var,
                                              .segment = viewer->segment,
                                              .use = &uses[i],
                                              .has_more_views = viewer->next != NULL};
            NCREF_TRY(ncref_compare_chunk(&reading->comparer, &chunk, original, err));
        }
    }
    return NC_NOERR;
}

static int compare_parts(struct reading *reading, const struct ncref_inlined_parts *parts,
                         const struct ncref_original *original, struct ncref_error *err)
{
    for (size_t i = 0; i < parts->count; i++) {
        const struct ncref_inlined_part *part = &parts->items[i];
        struct ncref_shown_chunk chunk = {
            .var = part->var, .segment = part->segment, .use = part->use, .part = part};
        NCREF_TRY(ncref_compare_chunk(&reading->comparer, &chunk, original, err));
    }
    return NC_NOERR;
}

static int scan_target(void *context, size_t index, struct ncref_error *err)
{
    (void)err;
    struct reading *reading = context;
    struct target *target = &reading->batch[index];
    const struct ncref_verification *verification = reading->verification;
    if (target->is_compared)
        target->status =
            ncref_original_scan(&target->original, verification->scanner, verification->dataset,
                                &target->uses->ref, &target->error);
    return NC_NOERR;
}

/* Whether a failure lies with the machine, so that it is no problem of a target. */
static bool is_shortage(int status)
{
    return status == NC_ENOMEM || status == NCREF_ECHANNEL;
}

/* Has netCDF-C open the target, if it is to be compared and netCDF-C reads it. */
static int open_target(struct reading *reading, struct target *target, struct ncref_error *err)
{
    struct ncref_comparer *comparer = &reading->comparer;
    int status = target->status;
    if (target->is_compared && status == NC_NOERR) {
        status = ncref_original_open(&target->original, &comparer->netcdf, &target->error);
        status = ncref_comparer_judge(comparer, status, &target->error);
    }
    if (is_shortage(status)) {
        *err = target->error;
        return status;
    }
    if (status != NC_NOERR && status != NC_ENOTNC)
        ncref_verification_fault(reading->verification, "%s", target->error.text);
    return NC_NOERR;
}

static int read_target(struct reading *reading, struct target *target, struct ncref_error *err)
{
    struct ncref_comparer *comparer = &reading->comparer;
    NCREF_TRY(open_target(reading, target, err));
    const struct ncref_original *original = comparer->netcdf.is_open ? &target->original : NULL;
    reading->place = ncref_location_shown(target->uses->ref.target);
    NCREF_TRY(read_chunks(reading, target->uses->items, target->uses->count, original, err));
    NCREF_TRY(compare_parts(reading, target->parts, original, err));
    NCREF_TRY(ncref_comparer_flush(comparer, err));
    NCREF_TRY(ncref_comparer_judge(comparer, ncref_netcdf_close(&comparer->netcdf, err), err));
    turn_to(reading, NULL);
    if (comparer->netcdf_failure.code != NC_NOERR)
        ncref_verification_fault(reading->verification, "%s was not compared in full: %s",
                                 reading->place.text, comparer->netcdf_failure.text);
    comparer->netcdf_failure.code = NC_NOERR;
    return NC_NOERR;
}

/* Reads the sound targets from `*next` on that make up one batch. */
static int read_batch(struct reading *reading, size_t *next, struct ncref_error *err)
{
    const struct ncref_verification *verification = reading->verification;
    double owed = verification->owed;
    bool has_files = false;
    size_t count = 0;
    for (size_t chunks = 0; *next < verification->targets.count && count < MOST_BATCH_TARGETS &&
                            chunks < MOST_BATCH_CHUNKS;
         ++*next) {
        if (!verification->is_sound[*next])
            continue;
        const struct ncref_target_uses *uses = verification->targets.entries[*next].value;
        bool is_sampled = false;
        for (size_t i = 0; i < uses->count; i++)
            is_sampled |= draw(&owed, verification->share);
        const struct ncref_inlined_parts *parts = &reading->inlined.parts[*next];
        bool is_compared =
            uses->count > 0 ? is_sampled && !uses->ref.is_key && uses->end > 0
                            : parts->count > 0 && draw(&reading->owed_files, verification->share);
        reading->batch[count++] =
            (struct target){.uses = uses, .parts = parts, .is_compared = is_compared};
        has_files |= is_compared;
        chunks += uses->count;
    }
    int status = has_files
                     ? ncref_parallel_for(count, ncref_io_threads(verification->has_remote_targets),
                                          scan_target, reading, err)
                     : NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR)
            status = read_target(reading, &reading->batch[i], err);
        ncref_original_reset(&reading->batch[i].original);
    }
    return status;
}

static int read_all(struct reading *reading, struct ncref_error *err)
{
    struct ncref_verification *verification = reading->verification;
    const struct ncref_dataset *dataset = verification->dataset;
    const struct ncref_map *targets = &verification->targets;
    for (size_t i = 0; i < dataset->var_count; i++)
        NCREF_TRY(index_viewers(reading, dataset->vars[i], err));
    NCREF_TRY(ncref_inlined_find(dataset, targets, &reading->inlined, err));
    NCREF_TRY(ncref_reader_new(dataset, &reading->comparer.reader, err));
    uint64_t total = 0;
    for (size_t i = 0; i < targets->count; i++)
        if (verification->is_sound[i])
            total += ((const struct ncref_target_uses *)targets->entries[i].value)->count;
    ncref_progress_start(&verification->progress, "reading", "chunks", total);
    for (size_t next = 0; next < targets->count;)
        NCREF_TRY(read_batch(reading, &next, err));
    reading->place = (struct ncref_shown){"the set"};
    if (ncref_rank() == 0)
        NCREF_TRY(read_chunks(reading, reading->inlined.chunks, reading->inlined.count, NULL, err));
    NCREF_TRY(ncref_comparer_flush(&reading->comparer, err));
    turn_to(reading, NULL);
    return NC_NOERR;
}

int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err)
{
    struct reading reading = {.verification = verification,
                              .comparer = {.note = note_finding, .context = &reading},
                              .owed_files = verification->owed};
    int status = read_all(&reading, err);
    ncref_progress_clear(&verification->progress);
    ncref_reader_free(reading.comparer.reader);
    ncref_comparer_reset(&reading.comparer);
    ncref_inlined_reset(&reading.inlined);
    ncref_map_reset(&reading.viewers, free_viewers);
    return status;
}

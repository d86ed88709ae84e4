/* --deep: one target after another, and then the chunks that the set holds itself. */
#include "verify/verification.h"

#include "io/location.h"
#include "ranks/ranks.h"
#include "scan/parallel.h"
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
    bool is_compared;
    struct ncref_original original;
    int status;
    struct ncref_error error;
};

struct reading {
    struct ncref_verification *verification;
    struct ncref_comparer comparer;
    struct ncref_map viewers; /* by the array's path */
    struct target batch[MOST_BATCH_TARGETS];

    const char *place; /* for messages: the target in hand */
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
                                  reading->node->path, reading->place,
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
    ncref_array_key(use->node->array, use->chunk, &key);
    ncref_verification_fault(reading->verification, "%s/%s in %s: %s", use->node->path,
                             key.failed ? "?" : key.data, reading->place, problem);
    ncref_buf_reset(&key);
}

static void read_chunk(struct reading *reading, const struct ncref_target_use *use,
                       const struct ncref_original *original)
{
    if (reading->node == NULL || use->node != reading->node)
        turn_to(reading, use->node);
    const struct viewer *viewer = ncref_map_get(&reading->viewers, use->node->path);
    if (viewer == NULL)
        return;
    bool was_compared = false;
    for (; viewer != NULL; viewer = viewer->next) {
        struct ncref_shown_chunk chunk = {viewer->var, viewer->segment, use->chunk, use->range};
        struct ncref_error err;
        if (ncref_compare_chunk(&reading->comparer, &chunk, original, &was_compared, &err) !=
            NC_NOERR) {
            report(reading, use, err.text);
            return;
        }
    }
    reading->verification->decoded_chunks++;
    reading->verification->compared_chunks += was_compared;
}

static int scan_target(void *context, size_t index, struct ncref_error *err)
{
    (void)err;
    struct reading *reading = context;
    struct target *target = &reading->batch[index];
    const struct ncref_verification *verification = reading->verification;
    if (target->is_compared)
        target->status =
            ncref_original_scan(&target->original, verification->scanner,
                                verification->dataset->store, &target->uses->ref, &target->error);
    return NC_NOERR;
}

/* Null if there is nothing to compare with. */
static const struct ncref_original *open_original(struct reading *reading, struct target *target)
{
    if (!target->is_compared)
        return NULL;
    int status = target->status;
    if (status == NC_NOERR)
        status = ncref_original_open(&target->original, &target->error);
    if (status != NC_NOERR && status != NC_ENOTNC)
        ncref_verification_fault(reading->verification, "%s", target->error.text);
    return status == NC_NOERR ? &target->original : NULL;
}

static void read_target(struct reading *reading, struct target *target)
{
    const struct ncref_target_uses *uses = target->uses;
    struct ncref_shown shown = ncref_location_shown(uses->ref.target);
    const struct ncref_original *original = open_original(reading, target);
    reading->place = shown.text;
    for (size_t i = 0; i < uses->count; i++)
        if (is_in_sample(reading->verification))
            read_chunk(reading, &uses->items[i], original);
    turn_to(reading, NULL);
    reading->place = "the set";
    ncref_original_reset(&target->original);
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
        bool is_compared = is_sampled && !uses->ref.is_key && uses->end > 0;
        reading->batch[count++] = (struct target){.uses = uses, .is_compared = is_compared};
        has_files |= is_compared;
        chunks += uses->count;
    }
    if (has_files)
        NCREF_TRY(ncref_for_each_file(count, verification->has_remote_targets, scan_target, reading,
                                      err));
    for (size_t i = 0; i < count; i++)
        read_target(reading, &reading->batch[i]);
    return NC_NOERR;
}

static int read_inline(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)err;
    struct reading *reading = context;
    struct ncref_target_use use = {.node = reading->node, .chunk = chunk};
    if (ref->kind == NCREF_REF_INLINE && is_in_sample(reading->verification))
        read_chunk(reading, &use, NULL);
    return NC_NOERR;
}

static int read_all(struct reading *reading, struct ncref_error *err)
{
    struct ncref_verification *verification = reading->verification;
    const struct ncref_dataset *dataset = verification->dataset;
    const struct ncref_map *targets = &verification->targets;
    for (size_t i = 0; i < dataset->var_count; i++)
        NCREF_TRY(index_viewers(reading, dataset->vars[i], err));
    NCREF_TRY(ncref_reader_new(dataset, &reading->comparer.reader, err));
    uint64_t total = 0;
    for (size_t i = 0; i < targets->count; i++)
        if (verification->is_sound[i])
            total += ((const struct ncref_target_uses *)targets->entries[i].value)->count;
    ncref_progress_start(&verification->progress, "reading", "chunks", total);
    for (size_t next = 0; next < targets->count;)
        NCREF_TRY(read_batch(reading, &next, err));
    for (size_t i = 0; ncref_rank() == 0 && i < dataset->store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(dataset->store, i);
        turn_to(reading, node);
        /* References that cannot be listed have been reported. */
        if (node->array != NULL)
            (void)dataset->store->form->each_ref(dataset->store, node, read_inline, reading, err);
    }
    turn_to(reading, NULL);
    return NC_NOERR;
}

int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err)
{
    struct reading reading = {.verification = verification, .place = "the set"};
    int status = read_all(&reading, err);
    ncref_progress_clear(&verification->progress);
    ncref_reader_free(reading.comparer.reader);
    ncref_comparer_reset(&reading.comparer);
    ncref_map_reset(&reading.viewers, free_viewers);
    return status;
}

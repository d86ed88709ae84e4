/* What can be checked in the set itself. */
#include "verify/verification.h"

#include "model/batch.h"
#include "sources/parquet/form.h"

#include <string.h>

#define PARTITIONS_AT_ONCE 256

struct partitions {
    struct ncref_verification *verification;
    const struct ncref_node *node;
    struct ncref_key_batch batch;
    uint64_t numbers[PARTITIONS_AT_ONCE];
    bool are_promised; /* the store lists those that were written */
    bool are_expected;
    bool is_one_lost;
};

static void report_missing(struct partitions *partitions, uint64_t number)
{
    struct ncref_verification *verification = partitions->verification;
    if (!partitions->are_promised &&
        ncref_verification_allows_absent(verification, partitions->are_expected))
        return;
    partitions->is_one_lost = true;
    ncref_verification_fault(verification, "the partition %s/" NCREF_PARTITION_NAME " is missing%s",
                             partitions->node->path, number,
                             partitions->are_promised
                                 ? ""
                                 : "; if it was never written, NCREF_STRICT=off reads it as fill");
}

/* Any other failure is reported when the partition is read. */
static void probe_batch(struct partitions *partitions)
{
    struct ncref_key_batch *batch = &partitions->batch;
    struct ncref_error ignored;
    if (batch->count > 0)
        (void)ncref_io_run(ncref_settings_current(), batch->requests, batch->count, &ignored);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->requests[i].outcome == NCREF_GOT_ABSENT)
            report_missing(partitions, partitions->numbers[i]);
    ncref_key_batch_reset(batch);
}

static int probe_partitions(struct partitions *partitions, struct ncref_error *err)
{
    const struct ncref_store *store = partitions->verification->dataset->store;
    const struct ncref_request probe = {
        .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_MAY_BE_ABSENT};
    uint64_t step = ncref_parquet_record_size(store);
    uint64_t end = step > 0 ? partitions->node->array->chunk_count : 0;
    struct ncref_ref ref = {0};
    int status = NC_NOERR;
    for (uint64_t chunk = 0; status == NC_NOERR && chunk < end; chunk += step) {
        status = store->form->locate(store, partitions->node, chunk, NULL, &ref, err);
        if (status != NC_NOERR || !ref.is_page)
            continue;
        partitions->are_promised = !ref.may_be_absent;
        partitions->are_expected = ref.is_expected;
        partitions->numbers[partitions->batch.count] = ref.page;
        status = ncref_key_batch_add(&partitions->batch, store->location, ref.target, &probe, err);
        if (partitions->batch.count == PARTITIONS_AT_ONCE)
            probe_batch(partitions);
    }
    probe_batch(partitions);
    ncref_ref_reset(&ref);
    return status;
}

/* Takes out of the runs of absent chunks those whose whole shard is missing but should be there. */
static int find_lost_shards(struct ncref_verification *verification, const struct ncref_node *node,
                            struct ncref_ranges *absent, struct ncref_error *err)
{
    const struct ncref_store *store = verification->dataset->store;
    struct ncref_ranges runs = *absent;
    struct ncref_ref ref = {0};
    struct ncref_map lost = {0};
    int status = NC_NOERR;
    *absent = (struct ncref_ranges){0};
    for (size_t i = 0; i < runs.count; i++) {
        for (uint64_t chunk = runs.items[i].offset;
             status == NC_NOERR && chunk < ncref_range_end(runs.items[i]); chunk++) {
            status = store->form->locate(store, node, chunk, NULL, &ref, err);
            if (status != NC_NOERR)
                break;
            if (!ref.is_expected || ncref_map_get(&verification->targets, ref.target) ||
                ncref_verification_allows_absent(verification, true))
                status = ncref_ranges_extend(absent, chunk, 1, err);
            else if (!ncref_map_add(&lost, ref.target, strlen(ref.target)))
                status = NCREF_FAIL_MEMORY(err);
        }
    }
    for (size_t i = 0; i < lost.count; i++)
        ncref_verification_absent(verification, lost.entries[i].key, 0, true);
    ncref_map_reset(&lost, NULL);
    ncref_ref_reset(&ref);
    ncref_ranges_reset(&runs);
    return status;
}

static int verify_array(struct ncref_verification *verification, const struct ncref_node *node,
                        struct ncref_ranges *absent, struct ncref_error *err)
{
    if (node->array->unreadable != NULL)
        ncref_verification_fault(verification, "%s cannot be read: %s", node->path,
                                 node->array->unreadable->text);
    struct partitions partitions = {.verification = verification, .node = node};
    NCREF_TRY(probe_partitions(&partitions, err));
    int status = ncref_target_uses_gather(verification->dataset->store, node,
                                          verification->scanner != NULL, &verification->targets,
                                          &(struct ncref_tally){.absent = absent}, err);
    if (status == NC_ENOMEM)
        return status;
    if (status != NC_NOERR && !(status == NCREF_EMISSING && partitions.is_one_lost))
        ncref_verification_fault(verification, "the references of %s: %s", node->path, err->text);
    if (status != NC_NOERR || partitions.is_one_lost)
        return NC_NOERR;
    if (node->array->sharding != NULL && node->array->refs != NULL)
        NCREF_TRY(find_lost_shards(verification, node, absent, err));
    return ncref_verification_absent_runs(verification, node, absent, err);
}

/* Other readers, and ncref's from afar, go by the consolidated metadata. */
static void report_stale_metadata(struct ncref_verification *verification)
{
    const struct ncref_store *store = verification->dataset->store;
    for (size_t i = 0; i < store->lost.count; i++)
        ncref_verification_fault(verification,
                                 "the consolidated metadata lists %s, which is not there",
                                 store->lost.entries[i].key);
    for (size_t i = 0; i < store->stale.count; i++)
        ncref_verification_remark(verification,
                                  "the consolidated metadata is stale for %s; consolidate it again",
                                  store->stale.entries[i].key);
}

int ncref_verify_references(struct ncref_verification *verification, struct ncref_error *err)
{
    const struct ncref_store *store = verification->dataset->store;
    report_stale_metadata(verification);
    int status = NC_NOERR;
    for (size_t i = 0; i < store->nodes.count && status == NC_NOERR; i++) {
        struct ncref_ranges absent = {0};
        if (ncref_store_node_at(store, i)->array != NULL)
            status = verify_array(verification, ncref_store_node_at(store, i), &absent, err);
        ncref_ranges_reset(&absent);
    }
    return status;
}

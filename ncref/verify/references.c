/* What can be checked in the set itself. */
#include "verify/verification.h"

#include "refs/batch.h"
#include "refs/parquet/form.h"

#define PARTITIONS_AT_ONCE 256

struct partitions {
    struct ncref_verification *verification;
    const struct ncref_node *node;
    struct ncref_key_batch batch;
    uint64_t numbers[PARTITIONS_AT_ONCE];
    bool are_promised; /* the store lists those that were written */
    bool is_one_missing;
};

/* Kerchunk writes no partition without chunks, and arrays without any, such as a grid mapping, are
 * common. Elsewhere a missing one is more likely lost. */
static void report_missing(struct partitions *partitions, uint64_t number)
{
    const struct ncref_node *node = partitions->node;
    partitions->is_one_missing |= partitions->are_promised;
    bool is_likely_empty = !partitions->are_promised && node->array->chunk_count == 1;
    (is_likely_empty ? ncref_verification_remark : ncref_verification_fault)(
        partitions->verification, "the partition %s/" NCREF_PARTITION_NAME " is missing%s",
        node->path, number,
        partitions->are_promised
            ? ""
            : ", so its chunks read as fill; they may never have been written");
}

/* Any other failure is reported when the partition is read. */
static void probe_batch(struct partitions *partitions)
{
    struct ncref_key_batch *batch = &partitions->batch;
    struct ncref_error ignored;
    if (batch->count > 0)
        (void)ncref_io_run(batch->requests, batch->count, &ignored);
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
        if (status != NC_NOERR || !ref.is_index)
            continue;
        partitions->are_promised = !ref.may_be_absent;
        partitions->numbers[partitions->batch.count] = ref.index;
        status = ncref_key_batch_add(&partitions->batch, store->location, ref.target, &probe, err);
        if (partitions->batch.count == PARTITIONS_AT_ONCE)
            probe_batch(partitions);
    }
    probe_batch(partitions);
    ncref_ref_reset(&ref);
    return status;
}

static int verify_array(struct ncref_verification *verification, const struct ncref_node *node,
                        struct ncref_error *err)
{
    if (node->array->unreadable != NULL)
        ncref_verification_fault(verification, "%s cannot be read: %s", node->path,
                                 node->array->unreadable->text);
    struct partitions partitions = {.verification = verification, .node = node};
    NCREF_TRY(probe_partitions(&partitions, err));
    int status =
        ncref_target_uses_gather(verification->dataset->store, node, verification->scanner != NULL,
                                 &verification->targets, NULL, err);
    if (status == NC_ENOMEM)
        return status;
    if (status != NC_NOERR && !(status == NCREF_EMISSING && partitions.is_one_missing))
        ncref_verification_fault(verification, "the references of %s: %s", node->path, err->text);
    return NC_NOERR;
}

int ncref_verify_references(struct ncref_verification *verification, struct ncref_error *err)
{
    const struct ncref_store *store = verification->dataset->store;
    for (size_t i = 0; i < store->nodes.count; i++)
        if (ncref_store_node_at(store, i)->array != NULL)
            NCREF_TRY(verify_array(verification, ncref_store_node_at(store, i), err));
    return NC_NOERR;
}

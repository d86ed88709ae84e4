/* What can be checked in the set itself: its metadata, and the pages of its chunk indexes. */
#include "verify/verification.h"

#include "model/batch.h"

#include <string.h>

#define PARTITIONS_AT_ONCE 256

/* A walk over the references would stop at the first lost partition, and this names them all. It
 * takes one batch from *chunk on, and moves that past them. */
static int probe_partitions(struct ncref_verification *verification,
                            const struct ncref_chunk_index *index, uint64_t *chunk, bool *has_lost,
                            struct ncref_error *err)
{
    const struct ncref_dataset *dataset = verification->dataset;
    const struct ncref_request probe = {
        .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_MAY_BE_ABSENT};
    struct ncref_key_batch batch = {0};
    struct ncref_map names = {0};
    struct ncref_ref ref = {0};
    bool were_written = false;
    int status = NC_NOERR;
    for (; status == NC_NOERR && *chunk < index->layout->chunk_count &&
           batch.count < PARTITIONS_AT_ONCE;
         *chunk += index->page_chunks) {
        status = ncref_index_locate(index, *chunk, NULL, &ref, err);
        if (status != NC_NOERR || !ref.is_page ||
            (ref.may_be_absent && ncref_may_be_absent(verification, ref.is_expected)))
            continue;
        were_written = !ref.may_be_absent;
        status = ncref_map_add(&names, ref.target, strlen(ref.target))
                     ? ncref_key_batch_add(&batch, dataset->location, ref.target, &probe, err)
                     : NCREF_FAIL_MEMORY(err);
    }
    /* Any failure but an absence is reported when the partition is read. */
    struct ncref_error ignored;
    if (batch.count > 0)
        (void)ncref_io_run(dataset->settings, batch.requests, batch.count, &ignored);
    for (size_t i = 0; i < batch.count; i++) {
        if (batch.requests[i].outcome != NCREF_GOT_ABSENT)
            continue;
        *has_lost = true;
        ncref_report(
            verification, NCREF_PROBLEM, "the partition %s is missing%s", names.entries[i].key,
            were_written ? "" : "; if it was never written, NCREF_STRICT=off reads it as fill");
    }
    ncref_key_batch_reset(&batch);
    ncref_map_reset(&names, NULL);
    ncref_ref_reset(&ref);
    return status;
}

/* Takes out of the runs of absent chunks those whose whole shard is missing but should be there. */
static int find_lost_shards(struct ncref_verification *verification,
                            const struct ncref_chunk_index *index, struct ncref_ranges *absent,
                            struct ncref_error *err)
{
    struct ncref_ranges runs = *absent;
    struct ncref_ref ref = {0};
    struct ncref_map lost = {0};
    int status = NC_NOERR;
    *absent = (struct ncref_ranges){0};
    for (size_t i = 0; i < runs.count; i++) {
        for (uint64_t chunk = runs.items[i].offset;
             status == NC_NOERR && chunk < ncref_range_end(runs.items[i]); chunk++) {
            status = ncref_index_locate(index, chunk, NULL, &ref, err);
            if (status != NC_NOERR)
                break;
            if (!ref.is_expected || ncref_map_get(&verification->references.by_name, ref.target))
                status = ncref_ranges_extend(absent, chunk, 1, err);
            else if (!ncref_map_add(&lost, ref.target, strlen(ref.target)))
                status = NCREF_FAIL_MEMORY(err);
        }
    }
    for (size_t i = 0; i < lost.count; i++)
        ncref_note_absent(verification, lost.entries[i].key, 0, true);
    ncref_map_reset(&lost, NULL);
    ncref_ref_reset(&ref);
    ncref_ranges_reset(&runs);
    return status;
}

static int verify_array(struct ncref_verification *verification,
                        const struct ncref_chunk_index *index, struct ncref_ranges *absent,
                        struct ncref_error *err)
{
    const struct ncref_layout *layout = index->layout;
    if (layout->unreadable)
        ncref_report(verification, NCREF_PROBLEM, "%s cannot be read: %s", index->name,
                     layout->unreadable->text);
    bool has_lost = false;
    for (uint64_t chunk = 0; index->page_chunks > 0 && chunk < layout->chunk_count;)
        NCREF_TRY(probe_partitions(verification, index, &chunk, &has_lost, err));
    int status = ncref_target_list_gather(&verification->references, index, NULL, absent, err);
    if (status == NC_ENOMEM)
        return status;
    if (status != NC_NOERR && !(status == NCREF_EMISSING && has_lost))
        ncref_report(verification, NCREF_PROBLEM, "the references of %s: %s", index->name,
                     err->text);
    if (status != NC_NOERR || has_lost)
        return NC_NOERR;
    /* Only a store with a record of what was written expects any shard. */
    if (layout->sharding && layout->refs && !ncref_may_be_absent(verification, true))
        NCREF_TRY(find_lost_shards(verification, index, absent, err));
    return ncref_note_absent_runs(verification, index, absent, err);
}

/* Other readers, and ncref's from afar, go by the consolidated metadata. */
static void report_stale_metadata(struct ncref_verification *verification)
{
    const struct ncref_map *lost = verification->dataset->lost_arrays;
    const struct ncref_map *stale = verification->dataset->stale_arrays;
    for (size_t i = 0; lost && i < lost->count; i++)
        ncref_report(verification, NCREF_PROBLEM,
                     "the consolidated metadata lists %s, which is not there",
                     lost->entries[i].key);
    for (size_t i = 0; stale && i < stale->count; i++)
        ncref_report(verification, NCREF_NOTE,
                     "the consolidated metadata is stale for %s; consolidate it again",
                     stale->entries[i].key);
}

int ncref_verify_references(struct ncref_verification *verification, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = verification->dataset;
    report_stale_metadata(verification);
    int status = NC_NOERR;
    for (size_t i = 0; i < dataset->index_count && status == NC_NOERR; i++) {
        struct ncref_ranges absent = {0};
        status = verify_array(verification, dataset->indexes[i], &absent, err);
        ncref_ranges_reset(&absent);
    }
    return status;
}

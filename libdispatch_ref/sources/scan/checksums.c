/* --checksums: a CRC-32C for each chunk, kept in its target's fingerprint. */
#include "sources/scan/scan.h"

#include "io/location.h"
#include "model/fingerprint.h"
#include "model/targets.h"

#include <stdlib.h>

/* A slice of an uncompressed chunk is read, and so verified, in parts of this size. */
#define BLOCK_BYTES (128 * NCREF_KIB)

static int add_blocks(const struct ncref_input *input, const struct ncref_stored_chunk *chunk,
                      struct ncref_ranges *blocks, struct ncref_error *err)
{
    const struct ncref_pipeline *pipeline = chunk->index->layout->pipeline;
    uint64_t step = pipeline && ncref_pipeline_length(pipeline) == 0 ? BLOCK_BYTES : UINT64_MAX;
    struct ncref_range range = chunk->range;
    if (range.offset == 0 && range.length == 0) /* the whole target */
        range.length = input->identity.size;
    if (ncref_input_require(input, range.offset, range.length, err) != NC_NOERR)
        return NCREF_FAIL(err, NC_ETRUNC, "%s: it ends before its chunks do",
                          ncref_location_shown(input->location).text);
    for (uint64_t at = 0; at < range.length; at += step)
        NCREF_TRY(
            ncref_ranges_add(blocks, range.offset + at, ncref_min(step, range.length - at), err));
    return NC_NOERR;
}

/* The members of a compound, for one, share their chunks. */
static void remove_overlaps(struct ncref_ranges *blocks)
{
    ncref_ranges_sort(blocks);
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        uint64_t start = ncref_max(blocks->items[i].offset, covered);
        covered = ncref_max(covered, ncref_range_end(blocks->items[i]));
        if (covered > start)
            blocks->items[kept++] = (struct ncref_range){start, covered - start};
    }
    blocks->count = kept;
}

static int sum_blocks(struct ncref_input *input, const struct ncref_target_chunks *target,
                      struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    struct ncref_request first = {.location = input->location,
                                  .settings = input->settings,
                                  .pin = &input->pin,
                                  .identity = input->identity};
    if (!ncref_fingerprint_matches(fingerprint, &input->identity))
        NCREF_TRY(ncref_fingerprint_check(fingerprint, SIZE_MAX, true, &first, err));
    fingerprint->identity = input->identity;
    fingerprint->blocks.count = 0;
    free(fingerprint->block_checksums);
    fingerprint->block_checksums = NULL;
    for (size_t i = 0; i < target->count; i++)
        NCREF_TRY(add_blocks(input, &target->items[i], &fingerprint->blocks, err));
    remove_overlaps(&fingerprint->blocks);
    fingerprint->block_checksums = calloc(fingerprint->blocks.count + 1, sizeof(uint32_t));
    if (fingerprint->block_checksums == NULL)
        return NCREF_FAIL_MEMORY(err);
    return ncref_input_checksum(input, &fingerprint->blocks, true, fingerprint->block_checksums,
                                err);
}

/* The blocks of a GRIB file's scan cover only the start of each chunk. */
static bool has_checksums(const struct ncref_target_chunks *target,
                          const struct ncref_ranges *blocks)
{
    for (size_t i = 0; i < target->count && blocks->count > 0; i++) {
        uint64_t end = ncref_range_end(target->items[i].range);
        size_t last = end > 0 ? ncref_ranges_seek(blocks, end - 1) : 0;
        if (end > 0 && (last == blocks->count || blocks->items[last].offset >= end))
            return false;
    }
    return blocks->count > 0;
}

/* A Zarr store's objects are recorded by their locations. */
static int sum_target(struct ncref_dataset *dataset, const struct ncref_target_chunks *target,
                      struct ncref_input *input, struct ncref_error *err)
{
    const struct ncref_ref *ref = &target->ref;
    const char *line = ncref_map_get(&dataset->fingerprints, ref->target);
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_input own = {0};
    char *location = NULL;
    int status = line ? ncref_fingerprint_parse(line, &fingerprint, err) : NC_NOERR;
    if (status != NC_NOERR || has_checksums(target, &fingerprint.blocks))
        goto done;
    if (input == NULL)
        status = ncref_target_location(dataset, ref, &location, err);
    if (input == NULL && status == NC_NOERR)
        status = ncref_input_open(&own, location, dataset->settings, 0, err);
    /* The join judges a chunk that a Zarr store lacks, as it does without checksums. */
    if (status == NCREF_EMISSING && ref->is_key) {
        status = NC_NOERR;
        goto done;
    }
    if (status == NC_NOERR)
        status = sum_blocks(input ? input : &own, target, &fingerprint, err);
    if (status == NC_NOERR)
        status = ncref_dataset_record_fingerprint(dataset, ref->is_key ? location : ref->target,
                                                  &fingerprint, err);
done:
    ncref_fingerprint_reset(&fingerprint);
    ncref_input_reset(&own);
    free(location);
    return status;
}

int ncref_checksums_add(struct ncref_dataset *dataset, struct ncref_input *input,
                        struct ncref_error *err)
{
    struct ncref_target_list targets = {.lists_chunks = true};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < dataset->index_count; i++)
        status = ncref_target_list_gather(&targets, dataset->indexes[i], NULL, NULL, err);
    for (size_t i = 0; status == NC_NOERR && i < targets.by_name.count; i++)
        status = sum_target(dataset, targets.by_name.entries[i].value, input, err);
    ncref_target_list_reset(&targets);
    return status;
}

#include "scan/checksums.h"

#include "io/location.h"
#include "scan/targets.h"

#include <stdlib.h>

/* A slice of an uncompressed chunk is read, and so verified, in parts of this size. */
#define BLOCK_BYTES (128 * NCREF_KIB)

static int list_blocks(const struct ncref_target_uses *uses, uint64_t file_size,
                       struct ncref_ranges *blocks, struct ncref_error *err)
{
    for (size_t i = 0; i < uses->count; i++) {
        struct ncref_range range = uses->items[i].range;
        if (range.length == 0)
            range.length = file_size;
        const struct ncref_layout *array = uses->items[i].node->array;
        bool is_plain = array->pipeline != NULL && ncref_pipeline_length(array->pipeline) == 0;
        uint64_t step = is_plain ? BLOCK_BYTES : range.length;
        for (uint64_t at = 0; at < range.length; at += step)
            NCREF_TRY(ncref_ranges_add(blocks, range.offset + at,
                                       ncref_min(step, range.length - at), err));
    }
    /* The members of a compound, for one, share their chunks. */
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
    return NC_NOERR;
}

static int sum_blocks(struct ncref_input *input, const struct ncref_target_uses *uses,
                      struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    struct ncref_request first = {.location = input->location,
                                  .settings = input->settings,
                                  .pin = &input->pin,
                                  .identity = input->identity};
    if (!ncref_fingerprint_matches(fingerprint, &input->identity))
        NCREF_TRY(ncref_fingerprint_check(fingerprint, SIZE_MAX, true, &first, err));
    fingerprint->identity = input->identity;
    if (uses->end > input->identity.size)
        return NCREF_FAIL(err, NC_ETRUNC, "%s: it ends before its chunks do",
                          ncref_location_shown(input->location).text);
    NCREF_TRY(list_blocks(uses, input->identity.size, &fingerprint->blocks, err));
    fingerprint->block_checksums = calloc(fingerprint->blocks.count + 1, sizeof(uint32_t));
    if (fingerprint->block_checksums == NULL)
        return NCREF_FAIL_MEMORY(err);
    return ncref_input_checksum(input, &fingerprint->blocks, true, fingerprint->block_checksums,
                                err);
}

static int sum_target(struct ncref_store *store, const struct ncref_target_uses *uses,
                      struct ncref_input *input, struct ncref_fingerprint *fingerprint,
                      struct ncref_error *err)
{
    struct ncref_input own = {0};
    char *location = NULL;
    int status = NC_NOERR;
    if (input == NULL) {
        input = &own;
        status = ncref_ref_location(store, &uses->ref, &location, err);
        if (status == NC_NOERR)
            status = ncref_input_open(&own, location, store->settings, 0, err);
        /* The join judges a chunk that a Zarr store lacks, as it does without checksums. */
        if (status == NCREF_EMISSING && uses->ref.is_key) {
            free(location);
            return NC_NOERR;
        }
    }
    if (status == NC_NOERR)
        status = sum_blocks(input, uses, fingerprint, err);
    if (status == NC_NOERR)
        status = ncref_fingerprints_record(store, uses->ref.is_key ? location : uses->ref.target,
                                           fingerprint, err);
    ncref_input_reset(&own);
    free(location);
    return status;
}

int ncref_checksums_add(struct ncref_store *store, struct ncref_input *input,
                        struct ncref_error *err)
{
    struct ncref_map targets = {0};
    struct ncref_map lines = {0};
    int status = ncref_fingerprints_index(store, &lines, err);
    if (status == NC_NOERR)
        status = ncref_target_uses_gather_all(store, &targets, err);
    for (size_t i = 0; status == NC_NOERR && i < targets.count; i++) {
        struct ncref_fingerprint fingerprint = {0};
        const char *line = ncref_map_get(&lines, targets.entries[i].key);
        if (line != NULL)
            status = ncref_fingerprint_parse(line, &fingerprint, err);
        if (status == NC_NOERR && fingerprint.blocks.count == 0)
            status = sum_target(store, targets.entries[i].value, input, &fingerprint, err);
        ncref_fingerprint_reset(&fingerprint);
    }
    ncref_map_reset(&lines, NULL);
    ncref_target_uses_reset(&targets);
    return status;
}

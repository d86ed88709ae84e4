/* --checksums: a CRC-32C for each chunk, kept in its target's fingerprint. */
#include "sources/scan/fingerprint.h"

#include "io/location.h"
#include "model/fingerprint.h"

#include <stdlib.h>
#include <string.h>

/* A slice of an uncompressed chunk is read, and so verified, in parts of this size. */
#define BLOCK_BYTES (128 * NCREF_KIB)

/* The chunks that lie in one target. One that is the whole target has a length of UINT64_MAX. */
struct target {
    bool is_key;
    struct ncref_ranges coded;
    struct ncref_ranges plain;
};

struct listing {
    struct ncref_map targets; /* by the name that references give them */
    bool is_plain;            /* the array in hand has no codecs */
};

static void free_target(void *pointer)
{
    struct target *target = pointer;
    if (target == NULL)
        return;
    ncref_ranges_reset(&target->coded);
    ncref_ranges_reset(&target->plain);
    free(target);
}

static int list_chunk(void *context, uint64_t chunk, const struct ncref_ref *ref,
                      struct ncref_error *err)
{
    (void)chunk;
    struct listing *listing = context;
    if (ref->kind == NCREF_REF_INLINE)
        return NC_NOERR;
    struct ncref_map_entry *entry =
        ncref_map_add(&listing->targets, ref->target, strlen(ref->target));
    if (entry != NULL && entry->value == NULL)
        entry->value = calloc(1, sizeof(struct target));
    if (entry == NULL || entry->value == NULL)
        return NCREF_FAIL_MEMORY(err);
    struct target *target = entry->value;
    target->is_key = ref->is_key;
    bool is_range = ref->kind == NCREF_REF_RANGE;
    return ncref_ranges_add(listing->is_plain ? &target->plain : &target->coded,
                            is_range ? ref->offset : 0, is_range ? ref->length : UINT64_MAX, err);
}

static int add_blocks(const struct ncref_input *input, const struct ncref_ranges *chunks,
                      uint64_t block_bytes, struct ncref_ranges *blocks, struct ncref_error *err)
{
    for (size_t i = 0; i < chunks->count; i++) {
        struct ncref_range chunk = chunks->items[i];
        if (chunk.length == UINT64_MAX)
            chunk.length = input->identity.size;
        if (ncref_input_require(input, chunk.offset, chunk.length, err) != NC_NOERR)
            return NCREF_FAIL(err, NC_ETRUNC, "%s: it ends before its chunks do",
                              ncref_location_shown(input->location).text);
        for (uint64_t at = 0; at < chunk.length; at += block_bytes)
            NCREF_TRY(ncref_ranges_add(blocks, chunk.offset + at,
                                       ncref_min(block_bytes, chunk.length - at), err));
    }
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

static int sum_blocks(struct ncref_input *input, const struct target *target,
                      struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    struct ncref_request first = {.location = input->location,
                                  .settings = input->settings,
                                  .pin = &input->pin,
                                  .identity = input->identity};
    if (!ncref_fingerprint_matches(fingerprint, &input->identity))
        NCREF_TRY(ncref_fingerprint_check(fingerprint, SIZE_MAX, true, &first, err));
    fingerprint->identity = input->identity;
    NCREF_TRY(add_blocks(input, &target->coded, UINT64_MAX, &fingerprint->blocks, err));
    NCREF_TRY(add_blocks(input, &target->plain, BLOCK_BYTES, &fingerprint->blocks, err));
    remove_overlaps(&fingerprint->blocks);
    fingerprint->block_checksums = calloc(fingerprint->blocks.count + 1, sizeof(uint32_t));
    if (fingerprint->block_checksums == NULL)
        return NCREF_FAIL_MEMORY(err);
    return ncref_input_checksum(input, &fingerprint->blocks, true, fingerprint->block_checksums,
                                err);
}

static int sum_target(struct ncref_dataset *dataset, const char *name, const struct target *target,
                      struct ncref_input *input, struct ncref_fingerprint *fingerprint,
                      struct ncref_error *err)
{
    struct ncref_input own = {0};
    char *location = NULL;
    int status = NC_NOERR;
    if (input == NULL) {
        input = &own;
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = name, .is_key = target->is_key};
        status = ncref_target_location(dataset, &ref, &location, err);
        if (status == NC_NOERR)
            status = ncref_input_open(&own, location, dataset->settings, 0, err);
        /* The join judges a chunk that a Zarr store lacks, as it does without checksums. */
        if (status == NCREF_EMISSING && target->is_key) {
            free(location);
            return NC_NOERR;
        }
    }
    if (status == NC_NOERR)
        status = sum_blocks(input, target, fingerprint, err);
    if (status == NC_NOERR)
        status = ncref_dataset_record_fingerprint(dataset, target->is_key ? location : name,
                                                  fingerprint, err);
    ncref_input_reset(&own);
    free(location);
    return status;
}

int ncref_checksums_add(struct ncref_dataset *dataset, struct ncref_input *input,
                        struct ncref_error *err)
{
    struct listing listing = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < dataset->index_count; i++) {
        const struct ncref_pipeline *pipeline = dataset->indexes[i]->layout->pipeline;
        listing.is_plain = pipeline != NULL && ncref_pipeline_length(pipeline) == 0;
        status = ncref_index_each_ref(dataset->indexes[i], list_chunk, &listing, err);
    }
    for (size_t i = 0; status == NC_NOERR && i < listing.targets.count; i++) {
        const struct ncref_map_entry *entry = &listing.targets.entries[i];
        struct ncref_fingerprint fingerprint = {0};
        const char *line = ncref_map_get(&dataset->fingerprints, entry->key);
        if (line != NULL)
            status = ncref_fingerprint_parse(line, &fingerprint, err);
        if (status == NC_NOERR && fingerprint.blocks.count == 0)
            status = sum_target(dataset, entry->key, entry->value, input, &fingerprint, err);
        ncref_fingerprint_reset(&fingerprint);
    }
    ncref_map_reset(&listing.targets, free_target);
    return status;
}

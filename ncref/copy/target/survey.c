#include "copy/target/survey.h"

#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "refs/zarr/form.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#define PROBES_AT_ONCE 512

struct surveyor {
    const struct ncref_store *store;
    EVP_MD_CTX *hash;
    bool has_failed; /* to hash */
    bool is_local;
    struct ncref_buf text;
    struct ncref_map seen; /* targets */
    struct ncref_request *probes;
    size_t probe_count;
    uint8_t listed[SHA256_DIGEST_LENGTH]; /* a sum, since a listing has no set order */

    const struct ncref_segment *segment;
    struct ncref_region wanted; /* of the segment's chunks */
};

static void add_bytes(struct surveyor *surveyor, const void *bytes, size_t size)
{
    surveyor->has_failed |= !EVP_DigestUpdate(surveyor->hash, &size, sizeof size) ||
                            !EVP_DigestUpdate(surveyor->hash, bytes, size);
}

static void add_text(struct surveyor *surveyor, const char *text)
{
    add_bytes(surveyor, text, strlen(text));
}

static void add_node(struct surveyor *surveyor, const char *path, const struct ncref_item *metadata,
                     const struct ncref_item *attributes)
{
    struct ncref_buf *text = &surveyor->text;
    ncref_buf_truncate(text, 0);
    if (metadata)
        ncref_json_print(metadata, text);
    if (attributes)
        ncref_json_print(attributes, text);
    surveyor->has_failed |= text->failed;
    add_text(surveyor, path);
    add_bytes(surveyor, text->data, text->size);
}

/* Signatures in a URL expire, and a new one is no other source. */
static void add_location(struct surveyor *surveyor, const char *location)
{
    char *lasting = ncref_location_without_secrets(location);
    surveyor->has_failed |= !lasting;
    add_text(surveyor, lasting ? lasting : "");
    surveyor->is_local &= ncref_location_is_local(location);
    free(lasting);
}

static int finish_digest(struct surveyor *surveyor, struct ncref_digest *digest,
                         struct ncref_error *err)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    if (surveyor->has_failed || !EVP_DigestFinal_ex(surveyor->hash, sum, NULL) ||
        !EVP_DigestInit_ex(surveyor->hash, EVP_sha256(), NULL))
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(digest->hex + 2 * i, sizeof digest->hex - 2 * i, "%02x", sum[i]);
    return NC_NOERR;
}

static void drop_probes(struct surveyor *surveyor)
{
    for (; surveyor->probe_count > 0; surveyor->probe_count--) {
        struct ncref_request *probe = &surveyor->probes[surveyor->probe_count - 1];
        ncref_block_reset(&probe->body);
        free((char *)probe->location);
    }
}

static int run_probes(struct surveyor *surveyor, struct ncref_error *err)
{
    NCREF_TRY(ncref_io_run(surveyor->probes, surveyor->probe_count, err));
    for (size_t i = 0; i < surveyor->probe_count; i++) {
        const struct ncref_request *probe = &surveyor->probes[i];
        const struct ncref_identity *identity = &probe->identity;
        const uint64_t facts[] = {identity->size,
                                  identity->etag[0] ? 0 : (uint64_t)identity->modified_ns};
        add_location(surveyor, probe->location);
        add_bytes(surveyor, facts, probe->outcome == NCREF_GOT_BYTES ? sizeof facts : 0);
        add_text(surveyor, probe->outcome == NCREF_GOT_BYTES ? identity->etag : "");
    }
    drop_probes(surveyor);
    return NC_NOERR;
}

static int probe(struct surveyor *surveyor, const struct ncref_ref *ref, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_ref_location(surveyor->store, ref, &location, err));
    surveyor->probes[surveyor->probe_count++] = (struct ncref_request){
        .location = location,
        .span = NCREF_SPAN_START,
        .length = 1,
        .flags = NCREF_ANY_CODING | (ref->may_be_absent ? NCREF_MAY_BE_ABSENT : 0)};
    return surveyor->probe_count == PROBES_AT_ONCE ? run_probes(surveyor, err) : NC_NOERR;
}

static bool is_wanted(const struct surveyor *surveyor, uint64_t chunk)
{
    const struct ncref_region *wanted = &surveyor->wanted;
    const struct ncref_array *stored = surveyor->segment->node->array;
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(stored->rank, stored->grid, chunk, at);
    for (int axis = 0; axis < wanted->rank && axis < stored->rank; axis++)
        if (at[axis] < wanted->first[axis] || at[axis] >= wanted->end[axis])
            return false;
    return true;
}

static int visit_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    struct surveyor *surveyor = context;
    if (ref->kind == NCREF_REF_ABSENT || !is_wanted(surveyor, chunk))
        return NC_NOERR;
    add_bytes(surveyor, &chunk, sizeof chunk);
    if (ref->kind == NCREF_REF_INLINE) {
        add_bytes(surveyor, ref->bytes, ref->length);
        return NC_NOERR;
    }
    if (ref->kind == NCREF_REF_OBJECT)
        return probe(surveyor, ref, err);
    size_t known = surveyor->seen.count;
    const struct ncref_map_entry *entry =
        ncref_map_add(&surveyor->seen, ref->target, strlen(ref->target));
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    const uint64_t range[] = {(uint64_t)(entry - surveyor->seen.entries), ref->offset, ref->length};
    add_bytes(surveyor, range, sizeof range);
    return surveyor->seen.count > known ? probe(surveyor, ref, err) : NC_NOERR;
}

/* One probe for each wanted chunk or shard of a Zarr array. */
static int probe_objects(struct surveyor *surveyor, struct ncref_error *err)
{
    const struct ncref_node *node = surveyor->segment->node;
    const struct ncref_array *stored = node->array;
    const uint64_t *step = stored->sharding ? stored->sharding->chunks_per_shard : NULL;
    struct ncref_region *wanted = &surveyor->wanted;
    wanted->rank = wanted->rank < stored->rank ? wanted->rank : stored->rank;
    for (int axis = 0; step && axis < wanted->rank; axis++)
        wanted->first[axis] -= wanted->first[axis] % step[axis];
    struct ncref_ref ref = {0};
    uint64_t at[NCREF_MAX_RANK];
    int status = NC_NOERR;
    for (bool more = ncref_region_start(wanted, at); more && status == NC_NOERR;
         more = ncref_region_next(wanted, step, at)) {
        uint64_t chunk = ncref_grid_number(wanted->rank, stored->grid, at);
        status = surveyor->store->form->locate(surveyor->store, node, chunk, NULL, &ref, err);
        if (status == NC_NOERR)
            status = probe(surveyor, &ref, err);
    }
    ncref_ref_reset(&ref);
    return status;
}

static int visit_entry(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    struct surveyor *surveyor = context;
    struct ncref_buf *text = &surveyor->text;
    uint8_t sum[SHA256_DIGEST_LENGTH];
    if (!*entry->etag)
        return NCREF_FAIL(err, NCREF_EDENIED, "the listing tells no versions");
    ncref_buf_truncate(text, 0);
    ncref_buf_printf(text, "%s %s %zu %s", surveyor->segment->node->path, entry->name,
                     (size_t)entry->size, entry->etag);
    if (text->failed || !EVP_Digest(text->data, text->size, sum, NULL, EVP_sha256(), NULL))
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < sizeof sum; i++)
        surveyor->listed[i] ^= sum[i];
    return NC_NOERR;
}

/* A listing tells of a thousand objects a request. It is no use for a small part of an array, and
 * a bucket may not allow it. */
static int survey_zarr_array(struct surveyor *surveyor, struct ncref_error *err)
{
    enum { LEAST_LISTED_SHARE = 100 };
    const struct ncref_node *node = surveyor->segment->node;
    const char *location = surveyor->store->location;
    if (ncref_location_is_local(location) || !ncref_io_can_list(location) ||
        ncref_region_size(&surveyor->wanted) <= node->array->chunk_count / LEAST_LISTED_SHARE)
        return probe_objects(surveyor, err);
    char *folder = NULL;
    if (*node->path)
        NCREF_TRY(ncref_location_join(location, node->path, &folder, err));
    int status =
        ncref_io_list(folder ? folder : location, NCREF_DESCENDANTS, visit_entry, surveyor, err);
    free(folder);
    return status == NCREF_EDENIED ? probe_objects(surveyor, err) : status;
}

static int survey_array(struct surveyor *surveyor, const struct ncref_copy_array *array,
                        struct ncref_error *err)
{
    const struct ncref_store *store = surveyor->store;
    for (size_t i = 0; i < array->var->segment_count; i++) {
        const struct ncref_segment *segment = surveyor->segment = &array->var->segments[i];
        if (!segment->node || !ncref_copy_segment_part(array, segment, &surveyor->wanted))
            continue;
        ncref_region_cells(&surveyor->wanted, segment->chunk, &surveyor->wanted);
        add_text(surveyor, segment->node->path);
        NCREF_TRY(ncref_store_is_zarr(store)
                      ? survey_zarr_array(surveyor, err)
                      : store->form->each_ref(store, segment->node, visit_ref, surveyor, err));
    }
    return NC_NOERR;
}

static int survey_source(struct surveyor *surveyor, const struct ncref_copy_plan *plan,
                         struct ncref_error *err)
{
    const struct ncref_store *store = surveyor->store;
    add_location(surveyor, store->location);
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        add_node(surveyor, node->path, node->metadata, node->attributes);
    }
    for (size_t i = 0; i < plan->array_count; i++)
        NCREF_TRY(survey_array(surveyor, &plan->arrays[i], err));
    NCREF_TRY(run_probes(surveyor, err));
    add_bytes(surveyor, surveyor->listed, sizeof surveyor->listed);
    return NC_NOERR;
}

static int survey_plan(struct surveyor *surveyor, const struct ncref_copy_plan *plan,
                       struct ncref_digest *digest, struct ncref_error *err)
{
    if (!surveyor->hash || !EVP_DigestInit_ex(surveyor->hash, EVP_sha256(), NULL))
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct ncref_copy_array *array = &plan->arrays[i];
        const struct ncref_documents *documents = &array->documents;
        add_node(surveyor, documents->path, documents->metadata, documents->attributes);
        add_bytes(surveyor, array->taken.first, (size_t)array->rank * sizeof *array->taken.first);
    }
    return finish_digest(surveyor, digest, err);
}

int ncref_survey_plan(const struct ncref_copy_plan *plan, struct ncref_digest *digest,
                      struct ncref_error *err)
{
    struct surveyor surveyor = {.hash = EVP_MD_CTX_new()};
    int status = survey_plan(&surveyor, plan, digest, err);
    ncref_buf_reset(&surveyor.text);
    EVP_MD_CTX_free(surveyor.hash);
    return status;
}

static int make_digests(struct surveyor *surveyor, const struct ncref_copy_plan *plan,
                        struct ncref_survey *survey, struct ncref_error *err)
{
    if (!surveyor->probes)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(survey_plan(surveyor, plan, &survey->plan, err));
    NCREF_TRY(survey_source(surveyor, plan, err));
    survey->is_source_local = surveyor->is_local;
    return finish_digest(surveyor, &survey->source, err);
}

int ncref_survey_make(const struct ncref_copy_plan *plan, struct ncref_survey *survey,
                      struct ncref_error *err)
{
    struct surveyor surveyor = {.store = plan->source->store,
                                .hash = EVP_MD_CTX_new(),
                                .is_local = true,
                                .probes = calloc(PROBES_AT_ONCE, sizeof *surveyor.probes)};
    int status = make_digests(&surveyor, plan, survey, err);
    drop_probes(&surveyor);
    free(surveyor.probes);
    ncref_map_reset(&surveyor.seen, NULL);
    ncref_buf_reset(&surveyor.text);
    EVP_MD_CTX_free(surveyor.hash);
    return status;
}

#include "copy/destination/survey.h"

#include "copy/destination/keys.h"
#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "model/fingerprint.h"
#include "sources/zarr/form.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#define PROBES_AT_ONCE 512

/* A file in which chunks lie. */
struct target {
    uint64_t size;
    uint64_t end; /* of the last chunk that is copied */
    struct ncref_trial_chunk first_chunk;
    const char *fingerprint; /* or null */
};

/* What a probe is for. */
struct probed {
    struct target *target; /* null for a whole object */
    bool is_expected;
};

struct surveyor {
    const struct ncref_store *store;
    EVP_MD_CTX *hash;
    bool has_failed; /* to hash */
    bool is_local;
    struct ncref_buf text;
    bool is_thorough;
    struct ncref_trial *trial;     /* or null */
    struct ncref_map fingerprints; /* filled only for a trial */
    struct ncref_map targets;      /* by name */
    struct ncref_request *probes;
    struct probed probed[PROBES_AT_ONCE];
    size_t probe_count;

    const struct ncref_var *var;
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

static int finish_digest(struct surveyor *surveyor, struct ncref_sha256 *digest,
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

static int fail_empty(const char *location, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_ECORRUPT, "%s is empty, and so is no chunk or shard",
                      ncref_location_shown(location).text);
}

/* The engine compares a local file with its fingerprint in any case. */
static int add_to_trial(struct surveyor *surveyor, const struct target *target,
                        const struct ncref_request *probe, struct ncref_error *err)
{
    struct ncref_fingerprint fingerprint = {0};
    int status = ncref_fingerprint_parse(target->fingerprint, &fingerprint, err);
    if (status == NC_NOERR && (ncref_location_is_local(probe->location) ||
                               !ncref_fingerprint_matches(&fingerprint, &probe->identity)))
        status = ncref_trial_add(surveyor->trial, target->first_chunk, err);
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

static int judge_probe(struct surveyor *surveyor, const struct ncref_request *probe,
                       struct probed probed, struct ncref_error *err)
{
    struct target *target = probed.target;
    if (probe->outcome != NCREF_GOT_BYTES)
        return ncref_store_check_absent(surveyor->store, probed.is_expected, probe->location, err);
    if (!target)
        return probe->identity.size == 0 ? fail_empty(probe->location, err) : NC_NOERR;
    target->size = probe->identity.size;
    return target->fingerprint ? add_to_trial(surveyor, target, probe, err) : NC_NOERR;
}

static int run_probes(struct surveyor *surveyor, struct ncref_error *err)
{
    NCREF_TRY(ncref_io_run(ncref_settings_current(), surveyor->probes, surveyor->probe_count, err));
    for (size_t i = 0; i < surveyor->probe_count; i++) {
        const struct ncref_request *probe = &surveyor->probes[i];
        const struct ncref_identity *identity = &probe->identity;
        const uint64_t facts[] = {identity->size,
                                  identity->etag[0] ? 0 : (uint64_t)identity->modified_ns};
        NCREF_TRY(judge_probe(surveyor, probe, surveyor->probed[i], err));
        add_location(surveyor, probe->location);
        add_bytes(surveyor, facts, probe->outcome == NCREF_GOT_BYTES ? sizeof facts : 0);
        add_text(surveyor, probe->outcome == NCREF_GOT_BYTES ? identity->etag : "");
    }
    drop_probes(surveyor);
    return NC_NOERR;
}

static int probe(struct surveyor *surveyor, const struct ncref_ref *ref, struct target *target,
                 struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_ref_location(surveyor->store, ref, &location, err));
    surveyor->probed[surveyor->probe_count] = (struct probed){target, ref->is_expected};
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
    const struct ncref_layout *stored = surveyor->segment->node->array;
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
        return probe(surveyor, ref, NULL, err);
    struct ncref_map_entry *entry =
        ncref_map_add(&surveyor->targets, ref->target, strlen(ref->target));
    bool is_new = entry && !entry->value;
    if (!entry || (is_new && !(entry->value = calloc(1, sizeof(struct target)))))
        return NCREF_FAIL_MEMORY(err);
    const uint64_t range[] = {(uint64_t)(entry - surveyor->targets.entries), ref->offset,
                              ref->length};
    add_bytes(surveyor, range, sizeof range);
    struct target *target = entry->value;
    target->end = ncref_max(target->end, ref->offset + ref->length);
    if (!is_new)
        return NC_NOERR;
    target->first_chunk = (struct ncref_trial_chunk){surveyor->var, surveyor->segment, chunk};
    target->fingerprint = ncref_map_get(&surveyor->fingerprints, ref->target);
    return probe(surveyor, ref, target, err);
}

static int check_sizes(const struct surveyor *surveyor, struct ncref_error *err)
{
    for (size_t i = 0; i < surveyor->targets.count; i++) {
        const struct ncref_map_entry *entry = &surveyor->targets.entries[i];
        const struct target *target = entry->value;
        if (target->size < target->end)
            return NCREF_FAIL(err, NC_ETRUNC,
                              "%s is truncated: it has %" PRIu64
                              " bytes, but its chunks end at %" PRIu64,
                              ncref_location_shown(entry->key).text, target->size, target->end);
    }
    return NC_NOERR;
}

enum { ABSENT, EMPTY, STORED };

/* One probe for each wanted chunk or shard of a Zarr array. After a listing, `states` has one for
 * each object, and only those that look wrong get a probe. */
static int probe_objects(struct surveyor *surveyor, const uint8_t *states, struct ncref_error *err)
{
    const struct ncref_node *node = surveyor->segment->node;
    const struct ncref_layout *stored = node->array;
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
        uint64_t object = step ? ncref_shard_place(stored, chunk).shard : chunk;
        if (states && states[object] == STORED)
            continue;
        status = surveyor->store->form->locate(surveyor->store, node, chunk, NULL, &ref, err);
        bool may_lack = states && states[object] == ABSENT &&
                        ncref_store_check_absent(surveyor->store, ref.is_expected, "",
                                                 &(struct ncref_error){0}) == NC_NOERR;
        if (status == NC_NOERR && !may_lack)
            status = probe(surveyor, &ref, NULL, err);
    }
    ncref_ref_reset(&ref);
    return status;
}

struct listing {
    const struct ncref_layout *array;
    uint8_t *states;
    struct ncref_buf text;
    uint8_t sum[SHA256_DIGEST_LENGTH]; /* of all entries' digests, since they have no set order */
};

static int visit_entry(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    struct listing *listing = context;
    uint64_t object = 0;
    if (ncref_key_find_object(listing->array, entry->name, &object))
        listing->states[object] = entry->size > 0 ? STORED : EMPTY;
    else if (entry->size == 0 && entry->modified_ns != 0 && ncref_key_is_like_chunk(entry->name))
        return NCREF_FAIL(err, NCREF_EDENIED, "the listing does not follow a link to a folder");
    else if (!ncref_key_is_metadata(entry->name, strlen(entry->name)))
        return NC_NOERR;
    if (!*entry->etag && entry->modified_ns == 0)
        return NCREF_FAIL(err, NCREF_EDENIED, "the listing tells no versions");
    struct ncref_buf *text = &listing->text;
    uint8_t sum[SHA256_DIGEST_LENGTH];
    ncref_buf_truncate(text, 0);
    ncref_buf_printf(text, "%s %" PRIu64 " %" PRId64 " %s", entry->name, entry->size,
                     entry->modified_ns, entry->etag);
    if (text->failed || !EVP_Digest(text->data, text->size, sum, NULL, EVP_sha256(), NULL))
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < sizeof sum; i++)
        listing->sum[i] ^= sum[i];
    return NC_NOERR;
}

static int list_objects(struct surveyor *surveyor, const char *folder, struct ncref_error *err)
{
    const struct ncref_layout *array = surveyor->segment->node->array;
    struct listing listing = {.array = array,
                              .states = calloc(array->chunk_count, sizeof *listing.states)};
    int status = listing.states ? ncref_io_list(ncref_settings_current(), folder, NCREF_DESCENDANTS,
                                                visit_entry, &listing, err)
                                : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        add_bytes(surveyor, listing.sum, sizeof listing.sum);
    if (status == NC_NOERR || status == NCREF_EDENIED)
        status = probe_objects(surveyor, status == NC_NOERR ? listing.states : NULL, err);
    ncref_buf_reset(&listing.text);
    free(listing.states);
    return status;
}

/* A listing tells of a thousand objects a request, and opens no file. It is no use for a small part
 * of an array, and a bucket may not allow it. */
static int survey_zarr_array(struct surveyor *surveyor, struct ncref_error *err)
{
    enum { LEAST_LISTED_SHARE = 100 };
    const struct ncref_node *node = surveyor->segment->node;
    const char *location = surveyor->store->location;
    if ((surveyor->is_thorough && ncref_location_is_local(location)) ||
        !ncref_io_can_list(location) ||
        ncref_region_size(&surveyor->wanted) <= node->array->chunk_count / LEAST_LISTED_SHARE)
        return probe_objects(surveyor, NULL, err);
    char *folder = NULL;
    if (*node->path)
        NCREF_TRY(ncref_location_join(location, node->path, &folder, err));
    int status = list_objects(surveyor, folder ? folder : location, err);
    free(folder);
    return status;
}

/* One chunk shows whether an array's codecs are those of its chunks. */
static int try_first_chunk(struct surveyor *surveyor, struct ncref_error *err)
{
    const struct ncref_segment *segment = surveyor->segment;
    uint64_t number = 0;
    for (int axis = 0; axis < surveyor->wanted.rank; axis++)
        number = number * ncref_ceil_div(segment->shape[axis], segment->chunk[axis]) +
                 surveyor->wanted.first[axis];
    return ncref_trial_add(surveyor->trial,
                           (struct ncref_trial_chunk){surveyor->var, segment, number}, err);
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
        surveyor->var = array->var;
        if (surveyor->trial && segment == array->main)
            NCREF_TRY(try_first_chunk(surveyor, err));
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
    if (surveyor->trial)
        NCREF_TRY(ncref_fingerprints_index(store, &surveyor->fingerprints, err));
    add_location(surveyor, store->location);
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        add_node(surveyor, node->path, node->metadata, node->attributes);
    }
    for (size_t i = 0; i < plan->array_count; i++)
        NCREF_TRY(survey_array(surveyor, &plan->arrays[i], err));
    NCREF_TRY(run_probes(surveyor, err));
    return check_sizes(surveyor, err);
}

static int survey_plan(struct surveyor *surveyor, const struct ncref_copy_plan *plan,
                       struct ncref_sha256 *digest, struct ncref_error *err)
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

int ncref_survey_plan(const struct ncref_copy_plan *plan, struct ncref_sha256 *digest,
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
                      struct ncref_trial *trial, struct ncref_error *err)
{
    struct surveyor surveyor = {.store = plan->source->store,
                                .is_thorough = survey->is_thorough,
                                .trial = survey->is_thorough ? trial : NULL,
                                .hash = EVP_MD_CTX_new(),
                                .is_local = true,
                                .probes = calloc(PROBES_AT_ONCE, sizeof *surveyor.probes)};
    int status = make_digests(&surveyor, plan, survey, err);
    drop_probes(&surveyor);
    free(surveyor.probes);
    ncref_map_reset(&surveyor.targets, free);
    ncref_map_reset(&surveyor.fingerprints, NULL);
    ncref_buf_reset(&surveyor.text);
    EVP_MD_CTX_free(surveyor.hash);
    return status;
}

int ncref_survey_check(const struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                       bool *has_changed, struct ncref_error *err)
{
    struct ncref_survey now = {.is_thorough = survey->is_thorough};
    int status = ncref_survey_make(plan, &now, NULL, err);
    *has_changed = status == NC_NOERR && strcmp(now.source.hex, survey->source.hex) != 0;
    struct ncref_shown shown = ncref_location_shown(plan->source->store->location);
    if (*has_changed)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "%s changed while it was copied; start over with --overwrite",
                          shown.text);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "cannot tell whether %s changed while it was copied", shown.text);
    return status;
}

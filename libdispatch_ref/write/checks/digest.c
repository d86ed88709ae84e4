/* Digests of what a copy is made of, by which it tells whether its source has changed: at its end,
 * and when it is resumed. That of the source covers its location and layouts, the references that
 * are copied, and the size and version of each file or object that these lie in. */
#include "write/checks/checks.h"

#include "io/location.h"
#include "model/batch.h"
#include "model/condition.h"
#include "model/elements.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

/* A failure sticks, and shows at the end. */
struct hash {
    EVP_MD_CTX *context;
    bool failed;
};

static struct hash start_hash(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    return (struct hash){context, !context || !EVP_DigestInit_ex(context, EVP_sha256(), NULL)};
}

static void add_bytes(struct hash *hash, const void *bytes, size_t size)
{
    hash->failed = hash->failed || !EVP_DigestUpdate(hash->context, &size, sizeof size) ||
                   !EVP_DigestUpdate(hash->context, bytes, size);
}

static void add_text(struct hash *hash, const char *text)
{
    add_bytes(hash, text, strlen(text));
}

static void add_json(struct hash *hash, const struct ncref_item *tree)
{
    struct ncref_buf text = {0};
    if (tree)
        ncref_json_print(tree, &text);
    hash->failed |= text.failed;
    add_bytes(hash, text.data, text.size);
    ncref_buf_reset(&text);
}

/* Frees the hash, and returns `status` if that is a failure. */
static int end_hash(struct hash *hash, int status, struct ncref_sha256 *digest,
                    struct ncref_error *err)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    if (status == NC_NOERR && (hash->failed || !EVP_DigestFinal_ex(hash->context, sum, NULL)))
        status = NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; status == NC_NOERR && i < sizeof sum; i++)
        snprintf(digest->hex + 2 * i, sizeof digest->hex - 2 * i, "%02x", sum[i]);
    EVP_MD_CTX_free(hash->context);
    return status;
}

int ncref_digest_plan(const struct ncref_copy_plan *plan, struct ncref_sha256 *digest,
                      struct ncref_error *err)
{
    struct hash hash = start_hash();
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct ncref_region *slice = &plan->arrays[i].slice;
        const struct ncref_documents *documents = &plan->arrays[i].output->documents;
        add_text(&hash, documents->path);
        add_json(&hash, documents->metadata);
        add_json(&hash, documents->attributes);
        add_bytes(&hash, slice->first, (size_t)slice->rank * sizeof *slice->first);
    }
    return end_hash(&hash, NC_NOERR, digest, err);
}

/* A file in which ranges of the copy lie. */
struct target {
    uint64_t size;
    uint64_t end; /* of the last of those ranges */
    struct ncref_trial_chunk first_chunk;
    const char *fingerprint;           /* or null */
    struct ncref_condition *condition; /* of the references up to its probe, or null */
};

static void free_target(void *value)
{
    struct target *target = value;
    if (target)
        free(target->condition);
    free(target);
}

enum listed { NOT_LISTED, LISTED_EMPTY, LISTED };

struct walk {
    const struct ncref_dataset *source;
    struct ncref_trial *trial; /* or null */
    bool is_local;
    struct hash hash;
    struct ncref_map targets;
    /* A probe asks for the first byte of a file or object, and so learns its size and version. */
    struct ncref_key_batch probes;
    struct {
        struct target *target; /* null for an object that is one chunk or shard */
        bool is_expected;
    } probed[NCREF_PROBES_AT_ONCE];

    /* The segment at hand. */
    const struct ncref_copy_array *array;
    const struct ncref_segment *segment;
    uint8_t *listed; /* an enum listed for each of its objects, or null without a listing */
    uint8_t listing_sum[SHA256_DIGEST_LENGTH]; /* of the entries' digests, which have no order */
};

/* Signatures in a URL expire, and a new one is no other source. */
static void add_location(struct walk *walk, const char *location)
{
    char *lasting = ncref_location_without_secrets(location);
    walk->hash.failed |= !lasting;
    add_text(&walk->hash, lasting ? lasting : "");
    walk->is_local &= ncref_location_is_local(location);
    free(lasting);
}

/* All that decides which values a segment's bytes stand for. */
static void add_layout(struct hash *hash, const struct ncref_var *var,
                       const struct ncref_segment *segment)
{
    const struct ncref_layout *layout = segment->layout;
    add_bytes(hash, &segment->start, sizeof segment->start);
    if (var && var->type == NC_STRING && segment->absent.text)
        add_text(hash, segment->absent.text);
    else
        add_bytes(hash, &segment->absent, sizeof segment->absent);
    if (!layout)
        return;
    const uint64_t type[] = {layout->dtype.kind, layout->dtype.size, layout->dtype.big_endian,
                             layout->is_transposed};
    add_text(hash, segment->index->name);
    add_bytes(hash, type, sizeof type);
    add_bytes(hash, layout->chunk, (size_t)layout->rank * sizeof *layout->chunk);
    add_bytes(hash, layout->stored_axes, (size_t)layout->rank * sizeof *layout->stored_axes);
    for (size_t stage = 0; stage < ncref_pipeline_length(layout->pipeline); stage++) {
        add_text(hash, ncref_pipeline_name(layout->pipeline, stage));
        add_json(hash, ncref_pipeline_parameters(layout->pipeline, stage));
    }
    const struct ncref_translation *how = segment->translation;
    if (!how)
        return;
    const struct ncref_packing *packing = &how->packing;
    const double numbers[] = {(double)how->offset, (double)how->skipped, packing->type,
                              packing->scale,      packing->offset,      packing->in_float,
                              packing->valid_min,  packing->valid_max};
    add_bytes(hash, numbers, sizeof numbers);
    add_bytes(hash, packing->missing, packing->missing_count * sizeof *packing->missing);
}

/* The engine compares a local file with its fingerprint in any case. */
static int add_to_trial(struct ncref_trial *trial, const struct target *target,
                        const struct ncref_request *probe, struct ncref_error *err)
{
    struct ncref_fingerprint fingerprint = {0};
    int status = ncref_fingerprint_parse(target->fingerprint, &fingerprint, err);
    if (status == NC_NOERR && (ncref_location_is_local(probe->location) ||
                               !ncref_fingerprint_matches(&fingerprint, &probe->identity)))
        status = ncref_trial_add(trial, target->first_chunk, err);
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

static int take_reply(struct walk *walk, size_t i, struct ncref_error *err)
{
    const struct ncref_request *probe = &walk->probes.requests[i];
    const struct ncref_identity *identity = &probe->identity;
    struct target *target = walk->probed[i].target;
    add_location(walk, probe->location);
    if (probe->outcome != NCREF_GOT_BYTES)
        return ncref_check_absent(walk->source->settings, walk->probed[i].is_expected,
                                  probe->location, err);
    const uint64_t facts[] = {identity->size,
                              identity->etag[0] ? 0 : (uint64_t)identity->modified_ns};
    add_bytes(&walk->hash, facts, sizeof facts);
    add_text(&walk->hash, identity->etag);
    if (!target && identity->size == 0)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "%s is empty, and so is no chunk or shard",
                          ncref_location_shown(probe->location).text);
    if (!target)
        return NC_NOERR;
    NCREF_TRY(ncref_condition_check(target->condition, probe, err));
    target->size = identity->size;
    return walk->trial && target->fingerprint ? add_to_trial(walk->trial, target, probe, err)
                                              : NC_NOERR;
}

static int run_probes(struct walk *walk, struct ncref_error *err)
{
    struct ncref_key_batch *probes = &walk->probes;
    NCREF_TRY(ncref_io_run(walk->source->settings, probes->requests, probes->count, err));
    for (size_t i = 0; i < probes->count; i++)
        NCREF_TRY(take_reply(walk, i, err));
    ncref_key_batch_reset(probes);
    return NC_NOERR;
}

static int probe(struct walk *walk, const struct ncref_ref *ref, struct target *target,
                 struct ncref_error *err)
{
    const struct ncref_request request = {.span = NCREF_SPAN_START,
                                          .length = 1,
                                          .flags = NCREF_ANY_CODING |
                                                   (ref->may_be_absent ? NCREF_MAY_BE_ABSENT : 0)};
    walk->probed[walk->probes.count].target = target;
    walk->probed[walk->probes.count].is_expected = ref->is_expected;
    char *location = NULL;
    NCREF_TRY(ncref_target_location(walk->source, ref, &location, err));
    int status = ncref_key_batch_add_location(&walk->probes, location, &request, err);
    free(location);
    NCREF_TRY(status);
    return walk->probes.count == NCREF_PROBES_AT_ONCE ? run_probes(walk, err) : NC_NOERR;
}

static int add_range(struct walk *walk, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(&walk->targets, ref->target, strlen(ref->target));
    bool is_new = entry && !entry->value;
    if (!entry || (is_new && !(entry->value = calloc(1, sizeof(struct target)))))
        return NCREF_FAIL_MEMORY(err);
    const uint64_t range[] = {(uint64_t)(entry - walk->targets.entries), ref->offset, ref->length};
    add_bytes(&walk->hash, range, sizeof range);
    if (ref->kind == NCREF_REF_PIECES)
        add_bytes(&walk->hash, ref->pieces, ref->piece_count * sizeof *ref->pieces);
    struct target *target = entry->value;
    target->end = ncref_max(target->end, ncref_ref_end(ref));
    NCREF_TRY(ncref_condition_add(&target->condition, ref, err));
    if (!is_new)
        return NC_NOERR;
    target->first_chunk = (struct ncref_trial_chunk){walk->array, walk->segment, chunk};
    target->fingerprint = ncref_map_get(&walk->source->fingerprints, ref->target);
    return probe(walk, ref, target, err);
}

static int visit_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    struct walk *walk = context;
    /* After a listing, only the objects that look wrong get a probe, which tells the error. */
    if (walk->listed) {
        enum listed state = walk->listed[ref->is_page ? ref->page : chunk];
        bool may_be_absent =
            ncref_strict_allows_absent(walk->source->settings->strict, ref->is_expected);
        if (state == LISTED || (state == NOT_LISTED && may_be_absent))
            return NC_NOERR;
    }
    add_bytes(&walk->hash, &chunk, sizeof chunk);
    if (ref->kind == NCREF_REF_OBJECT || ref->is_page)
        return probe(walk, ref, NULL, err);
    /* A repository's own chunks never change. Only a trial must know that they are all there. */
    if (ref->kind == NCREF_REF_RANGE && ref->is_key && !walk->trial) {
        add_text(&walk->hash, ref->target);
        add_bytes(&walk->hash, (const uint64_t[]){ref->offset, ref->length}, 2 * sizeof(uint64_t));
        return NC_NOERR;
    }
    if (ref->kind != NCREF_REF_INLINE)
        return add_range(walk, chunk, ref, err);
    add_bytes(&walk->hash, ref->bytes, ref->length);
    return NC_NOERR;
}

/* NCREF_EDENIED means that the listing is of no use. */
static int visit_entry(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    struct walk *walk = context;
    uint64_t object = 0;
    if (ncref_key_find_object(walk->segment->layout, entry->name, &object))
        walk->listed[object] = entry->size > 0 ? LISTED : LISTED_EMPTY;
    else if (entry->size == 0 && entry->modified_ns != 0 && ncref_key_is_like_chunk(entry->name))
        return NCREF_FAIL(err, NCREF_EDENIED, "the listing does not follow a link to a folder");
    else if (!ncref_key_is_metadata(entry->name, strlen(entry->name)))
        return NC_NOERR;
    if (!*entry->etag && entry->modified_ns == 0)
        return NCREF_FAIL(err, NCREF_EDENIED, "the listing tells no versions");
    char *text = ncref_format("%s %" PRIu64 " %" PRId64 " %s", entry->name, entry->size,
                              entry->modified_ns, entry->etag);
    uint8_t sum[SHA256_DIGEST_LENGTH] = {0};
    walk->hash.failed |= !text || !EVP_Digest(text, strlen(text), sum, NULL, EVP_sha256(), NULL);
    for (size_t i = 0; i < sizeof sum; i++)
        walk->listing_sum[i] ^= sum[i];
    free(text);
    return NC_NOERR;
}

/* A listing tells of a thousand objects a request, and opens no file. It is no use for a small part
 * of an array, and a bucket may not allow it. Sets `listed` if there is one. */
static int try_listing(struct walk *walk, uint64_t wanted_chunks, struct ncref_error *err)
{
    enum { LEAST_LISTED_SHARE = 100 };
    const struct ncref_dataset *source = walk->source;
    const struct ncref_chunk_index *index = walk->segment->index;
    if (!source->holds_chunks || !ncref_io_can_list(source->location) ||
        (walk->trial && ncref_location_is_local(source->location)) ||
        wanted_chunks <= index->layout->chunk_count / LEAST_LISTED_SHARE)
        return NC_NOERR;
    char *folder = NULL;
    if (*index->name)
        NCREF_TRY(ncref_location_join(source->location, index->name, &folder, err));
    memset(walk->listing_sum, 0, sizeof walk->listing_sum);
    walk->listed = calloc(index->layout->chunk_count, 1);
    int status = walk->listed ? ncref_io_list(source->settings, folder ? folder : source->location,
                                              "", NCREF_DESCENDANTS, visit_entry, walk, err)
                              : NCREF_FAIL_MEMORY(err);
    free(folder);
    if (status == NC_NOERR)
        add_bytes(&walk->hash, walk->listing_sum, sizeof walk->listing_sum);
    if (status != NCREF_EDENIED)
        return status;
    free(walk->listed);
    walk->listed = NULL;
    return NC_NOERR;
}

static int add_segment(struct walk *walk, const struct ncref_segment *segment,
                       struct ncref_error *err)
{
    walk->segment = segment;
    struct ncref_region wanted;
    if (!ncref_copy_segment_part(walk->array, segment, &wanted))
        return NC_NOERR;
    add_layout(&walk->hash, walk->array->var, segment);
    if (!segment->index)
        return NC_NOERR;
    wanted = ncref_chunks_touched(segment, wanted);
    int status = try_listing(walk, ncref_region_size(&wanted), err);
    if (status == NC_NOERR)
        status = ncref_each_ref_in(walk->source, segment->index, &wanted, visit_ref, walk, err);
    free(walk->listed);
    walk->listed = NULL;
    return status;
}

static int add_source(struct walk *walk, const struct ncref_copy_plan *plan,
                      struct ncref_error *err)
{
    add_location(walk, plan->source->location);
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct ncref_copy_array *array = walk->array = &plan->arrays[i];
        for (size_t j = 0; j < array->segment_count; j++)
            NCREF_TRY(add_segment(walk, &array->segments[j], err));
    }
    NCREF_TRY(run_probes(walk, err));
    for (size_t i = 0; i < walk->targets.count; i++) {
        const struct ncref_map_entry *entry = &walk->targets.entries[i];
        const struct target *target = entry->value;
        if (target->size < target->end)
            return NCREF_FAIL(err, NC_ETRUNC,
                              "%s is truncated: it has %" PRIu64
                              " bytes, but its chunks end at %" PRIu64,
                              ncref_location_shown(entry->key).text, target->size, target->end);
    }
    return NC_NOERR;
}

int ncref_digest_source(const struct ncref_copy_plan *plan, struct ncref_trial *trial,
                        struct ncref_copy_state *state, struct ncref_error *err)
{
    struct walk walk = {
        .source = plan->source, .trial = trial, .is_local = true, .hash = start_hash()};
    int status = add_source(&walk, plan, err);
    state->is_source_local = walk.is_local;
    ncref_key_batch_reset(&walk.probes);
    ncref_map_reset(&walk.targets, free_target);
    return end_hash(&walk.hash, status, &state->source_digest, err);
}

/* The result's fingerprints: those of the sources, with all that the join itself took from their
 * targets. A Zarr store brings none, so its arrays get theirs here. */
#include "join/fetch.h"

#include "model/fingerprint.h"
#include "sources/zarr/store.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

/* The first request for a target, which is the only one for a small chunk. */
#define HEAD_BYTES (16 * NCREF_KIB)

/* What the set needs of one target to stay as it is. */
struct need {
    const struct ncref_store *store;
    const struct ncref_node *node;
    bool is_in_store; /* it is an object of a Zarr store, and may be absent */
    struct ncref_ranges ranges;
    uint64_t last_bytes; /* and so many at its end, */
    bool wants_window;   /* and some in its middle */
    struct ncref_fingerprint fingerprint;
};

struct survey {
    struct ncref_plan *plan;
    struct ncref_map lines;  /* the sources', by location */
    struct ncref_map needs;  /* by location, owned */
    struct ncref_map arrays; /* the address of each array that has been surveyed, to its store */
    const struct ncref_input_set *input;
    const struct ncref_node *node;
};

static void free_need(void *value)
{
    struct need *need = value;
    if (need) {
        ncref_ranges_reset(&need->ranges);
        ncref_fingerprint_reset(&need->fingerprint);
    }
    free(need);
}

static bool is_replaced(const struct survey *survey, const char *location)
{
    return survey->input->is_base &&
           ncref_map_find(survey->plan->stale, location, strlen(location)) != NULL;
}

static int copy_lines(struct survey *survey, struct ncref_error *err)
{
    struct ncref_map own = {0};
    int status = ncref_fingerprints_by_location(survey->input->dataset->store, &own, err);
    for (size_t i = 0; i < own.count && status == NC_NOERR; i++) {
        if (is_replaced(survey, own.entries[i].key))
            continue;
        struct ncref_map_entry *entry =
            ncref_map_add(&survey->lines, own.entries[i].key, own.entries[i].key_size);
        if (entry)
            entry->value = own.entries[i].value;
        else
            status = NCREF_FAIL_MEMORY(err);
    }
    ncref_map_reset(&own, NULL);
    return status;
}

/* Leaves *need null for the old version of a file that an append replaces. */
static int find_need(struct survey *survey, const struct ncref_ref *ref, struct need **need,
                     struct ncref_error *err)
{
    const struct ncref_store *store = survey->input->dataset->store;
    char *location = NULL;
    *need = NULL;
    NCREF_TRY(ncref_ref_location(store, ref, &location, err));
    bool is_needed = !is_replaced(survey, location);
    struct ncref_map_entry *entry =
        is_needed ? ncref_map_add(&survey->needs, location, strlen(location)) : NULL;
    free(location);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof **need);
    *need = entry ? entry->value : NULL;
    if (!*need)
        return is_needed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    (*need)->store = store;
    (*need)->node = survey->node;
    (*need)->is_in_store = ref->is_key;
    return NC_NOERR;
}

static int add_ref(struct need *need, const struct ncref_ref *ref, struct ncref_error *err)
{
    if (ref->kind == NCREF_REF_RANGE)
        return ncref_ranges_add(&need->ranges, ref->offset, ref->length, err);
    need->last_bytes = ref->kind == NCREF_REF_SUFFIX ? ref->length : UINT64_MAX;
    return NC_NOERR;
}

static int need_inlined(void *survey, uint64_t chunk, const struct ncref_ref *ref,
                        struct ncref_error *err)
{
    (void)chunk;
    struct need *need = NULL;
    if (ref->kind != NCREF_REF_INLINE)
        NCREF_TRY(find_need(survey, ref, &need, err));
    return need ? add_ref(need, ref, err) : NC_NOERR;
}

/* How many folders lie between an object and what it vouches for: its array, or if that is
 * inlined, and so describes the others, the whole store. */
static unsigned folder_depth(const struct ncref_node *node, const char *key, bool is_inlined)
{
    unsigned depth = 1;
    for (key += is_inlined || !*node->path ? 0 : strlen(node->path) + 1; *key; key++)
        depth += *key == '/';
    return depth;
}

/* The open has read these already. */
static int need_document(struct survey *survey, size_t place, bool is_inlined,
                         struct ncref_error *err)
{
    const struct ncref_node *node = survey->node;
    const struct ncref_document_version *document = &node->version.documents[place];
    char *key = ncref_key_in(node->path, ncref_array_document_name(node, place));
    if (!key)
        return NCREF_FAIL_MEMORY(err);
    struct need *need = NULL;
    int status = find_need(survey, &(struct ncref_ref){.target = key, .is_key = true}, &need, err);
    /* Of a coordinate, only the attributes can change what the other arrays mean. */
    if (need && (!is_inlined || place + 1 == ncref_array_document_count(node)))
        need->fingerprint.folder_depth = folder_depth(node, key, is_inlined);
    free(key);
    if (!need || need->fingerprint.digest_count > 0)
        return status;
    struct ncref_range_digest *digest = ncref_fingerprint_add_digest(&need->fingerprint);
    if (!digest)
        return NCREF_FAIL_MEMORY(err);
    need->fingerprint.identity = document->identity;
    digest->checksum = document->checksum;
    return ncref_ranges_add(&digest->ranges, 0, document->identity.size, err);
}

/* A shard's references come from its index. The first, middle and last chunks are the sample. */
static int need_object(struct survey *survey, uint64_t chunk, bool is_inlined,
                       struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_layout *array = survey->node->array;
    bool is_sample = chunk == 0 || chunk + 1 == array->chunk_count ||
                     (chunk == array->chunk_count / 2 && !is_inlined);
    if (!is_sample && !is_inlined &&
        !(array->sharding && ncref_shard_place(array, chunk).slot == 0))
        return NC_NOERR;
    struct need *need = NULL;
    NCREF_TRY(ncref_index_locate(&survey->node->index, chunk, NULL, ref, err));
    NCREF_TRY(find_need(survey, ref, &need, err));
    if (!need)
        return NC_NOERR;
    if (is_sample)
        need->fingerprint.folder_depth = folder_depth(survey->node, ref->target, is_inlined);
    need->wants_window = !is_inlined;
    if (is_inlined)
        ref->kind = NCREF_REF_OBJECT;
    return is_inlined || ref->is_page ? add_ref(need, ref, err) : NC_NOERR;
}

static int need_zarr_array(struct survey *survey, bool is_inlined, struct ncref_error *err)
{
    const struct ncref_node *node = survey->node;
    for (size_t i = 0; i < ncref_array_document_count(node); i++)
        if (node->version.documents[i].is_there && !node->version.documents[i].is_coded)
            NCREF_TRY(need_document(survey, i, is_inlined, err));
    struct ncref_ref ref = {0};
    int status = NC_NOERR;
    for (uint64_t chunk = 0; chunk < node->array->chunk_count && status == NC_NOERR; chunk++)
        status = need_object(survey, chunk, is_inlined, &ref, err);
    ncref_ref_reset(&ref);
    return status;
}

static int survey_holding(struct survey *survey, const struct ncref_holding *holding,
                          bool is_inlined, struct ncref_error *err)
{
    struct ncref_store *store = holding->input->dataset->store;
    if (!is_inlined && !ncref_store_is_zarr(store))
        return NC_NOERR;
    survey->input = holding->input;
    for (size_t i = 0; i < holding->var->segment_count; i++) {
        const struct ncref_node *node = survey->node = holding->var->segments[i].node;
        struct ncref_map_entry *entry =
            node ? ncref_map_add(&survey->arrays, (const char *)&node, sizeof(void *)) : NULL;
        if (node && !entry)
            return NCREF_FAIL_MEMORY(err);
        if (!node || entry->value)
            continue;
        entry->value = store;
        NCREF_TRY(ncref_store_is_zarr(store)
                      ? need_zarr_array(survey, is_inlined, err)
                      : ncref_index_each_ref(&node->index, need_inlined, survey, err));
    }
    return NC_NOERR;
}

static int settle_ranges(struct need *need, uint64_t size, struct ncref_error *err)
{
    uint64_t last = ncref_min(need->last_bytes, size);
    uint64_t window = need->wants_window ? ncref_min(HEAD_BYTES, size) : 0;
    NCREF_TRY(ncref_ranges_add(&need->ranges, size - last, last, err));
    NCREF_TRY(ncref_ranges_add(&need->ranges, (size - window) / 2, window, err));
    ncref_ranges_merge(&need->ranges, 0);
    return NC_NOERR;
}

static int add_digest(struct need *need, struct ncref_ranges *ranges,
                      const struct ncref_request *head, struct ncref_error *err)
{
    struct ncref_range_digest *digest = ncref_fingerprint_add_digest(&need->fingerprint);
    if (!digest)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_ranges_add_all(&digest->ranges, ranges, err));
    if (ranges->count > 0 && ncref_range_end(ranges->items[ranges->count - 1]) > head->body.size)
        return ncref_ranges_fetch_checksum(ranges, head, &digest->checksum, err);
    digest->checksum =
        ncref_ranges_checksum(ranges, 0, (struct ncref_range){0, head->body.size}, head->body.data);
    return NC_NOERR;
}

static int add_digests(struct need *need, const struct ncref_request *head, struct ncref_error *err)
{
    size_t requests = need->is_in_store ? 1 : NCREF_JOIN_SAMPLE_REQUESTS;
    NCREF_TRY(settle_ranges(need, need->fingerprint.identity.size, err));
    NCREF_TRY(add_digest(need, &need->ranges, head, err));
    if (ncref_ranges_count_requests(&need->ranges) <= requests)
        return NC_NOERR;
    struct ncref_ranges sample = {0};
    int status = ncref_ranges_sample(&need->ranges, requests, &sample, err);
    if (status == NC_NOERR)
        status = add_digest(need, &sample, head, err);
    ncref_ranges_reset(&sample);
    return status;
}

/* `head` has the target's first bytes. It must still be the file of its line, if it has one. */
static int extend(struct need *need, const char *line, const struct ncref_request *head,
                  struct ncref_error *err)
{
    struct ncref_fingerprint *fingerprint = &need->fingerprint;
    unsigned depth = fingerprint->folder_depth;
    if (line) {
        NCREF_TRY(ncref_fingerprint_parse(line, fingerprint, err));
        if (!ncref_fingerprint_matches(fingerprint, &head->identity))
            NCREF_TRY(ncref_fingerprint_check(fingerprint, NCREF_CHECK_REQUESTS, true, head, err));
    } else {
        fingerprint->identity = head->identity;
    }
    fingerprint->folder_depth = (unsigned)ncref_max(depth, fingerprint->folder_depth);
    /* No later read could parse a longer line, and no real history of joins comes near it. */
    return fingerprint->digest_count + 2 <= NCREF_MOST_DIGESTS ? add_digests(need, head, err)
                                                               : NC_NOERR;
}

static int meet_need(void *context, size_t number, struct ncref_error *err)
{
    const struct survey *survey = context;
    const char *location = survey->needs.entries[number].key;
    struct need *need = survey->needs.entries[number].value;
    if (need->fingerprint.digest_count > 0)
        return NC_NOERR;
    struct ncref_pin pin = {0};
    struct ncref_request head = {.location = location,
                                 .span = NCREF_SPAN_START,
                                 .length = HEAD_BYTES,
                                 .flags = NCREF_ANY_CODING |
                                          (need->is_in_store ? NCREF_MAY_BE_ABSENT : 0),
                                 .settings = need->store->settings,
                                 .pin = &pin};
    int status = ncref_io_run(ncref_settings_current(), &head, 1, err);
    if (status == NC_NOERR && need->is_in_store)
        status = ncref_index_check_object(&need->node->index, &head, err);
    if (status == NC_NOERR && head.outcome == NCREF_GOT_BYTES && !head.is_coded &&
        head.identity.size != NCREF_SIZE_UNKNOWN)
        status = extend(need, ncref_map_get(&survey->lines, location), &head, err);
    ncref_block_reset(&head.body);
    return status;
}

/* Comes after all else has been fetched from the array. */
static int check_array(void *context, size_t number, struct ncref_error *err)
{
    const struct ncref_map_entry *entry = &((const struct survey *)context)->arrays.entries[number];
    const struct ncref_node *node;
    memcpy(&node, entry->key, sizeof(void *));
    return ncref_store_is_zarr(entry->value)
               ? ncref_index_recheck(&node->index, node->store->settings, err)
               : NC_NOERR;
}

static int record(struct survey *survey, struct ncref_error *err)
{
    struct ncref_store *store = survey->plan->store;
    for (size_t i = 0; i < survey->lines.count; i++) {
        const struct ncref_map_entry *line = &survey->lines.entries[i];
        const struct need *need = ncref_map_get(&survey->needs, line->key);
        if (!need || need->fingerprint.digest_count == 0)
            NCREF_TRY(ncref_fingerprints_put(store, line->key, line->value, err));
    }
    for (size_t i = 0; i < survey->needs.count; i++) {
        const struct need *need = survey->needs.entries[i].value;
        if (need->fingerprint.digest_count > 0)
            NCREF_TRY(ncref_fingerprints_record(store, survey->needs.entries[i].key,
                                                &need->fingerprint, err));
    }
    return NC_NOERR;
}

static int run(struct survey *survey, struct ncref_error *err)
{
    const struct ncref_plan *plan = survey->plan;
    for (size_t i = 0; i < plan->input_count; i++) {
        survey->input = &plan->inputs[i];
        NCREF_TRY(copy_lines(survey, err));
    }
    for (size_t i = 0; i < plan->vars.count; i++) {
        const struct ncref_joined_var *joined = ncref_plan_var_at(plan, i);
        for (size_t r = 0; r < joined->run_count; r++)
            if (joined->runs[r].holding)
                NCREF_TRY(
                    survey_holding(survey, joined->runs[r].holding, !joined->arrangement, err));
    }
    NCREF_TRY(ncref_run_tasks(meet_need, survey, survey->needs.count, err));
    if (survey->needs.count > 0)
        NCREF_TRY(ncref_run_tasks(check_array, survey, survey->arrays.count, err));
    return record(survey, err);
}

int ncref_plan_fingerprints(struct ncref_plan *plan)
{
    struct survey survey = {.plan = plan};
    int status = run(&survey, plan->err);
    ncref_map_reset(&survey.lines, NULL);
    ncref_map_reset(&survey.needs, free_need);
    ncref_map_reset(&survey.arrays, NULL);
    return status;
}

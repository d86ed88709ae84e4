#include "join/provenance/fingerprints.h"

#include "io/location.h"
#include "model/condition.h"
#include "model/fingerprint.h"
#include "model/version.h"

#include <stdlib.h>
#include <string.h>

/* The first request for a target, which is the only one for a small chunk. */
#define HEAD_BYTES (16 * NCREF_KIB)

struct target {
    const char *line;                     /* that an input has for it, or null */
    const struct ncref_join_input *input; /* the last to name it */
    /* Set if the line must cover more of the target, for the sake of this array: */
    const struct ncref_chunk_index *index;
    struct ncref_ranges ranges;
    uint64_t last_bytes;                  /* and so many at its end, */
    bool wants_window;                    /* and some in its middle */
    struct ncref_range first_chunk;       /* and these, */
    struct ncref_range last_chunk;        /* which are empty without a condition */
    struct ncref_condition *condition;    /* that it must meet first, or null */
    struct ncref_fingerprint fingerprint; /* with digests, it replaces the line */
};

/* The walk over the inputs' arrays that the result takes something from. */
struct walk {
    struct ncref_map *targets; /* by location */
    struct ncref_map arrays;   /* the address of each index that was visited, to its input */
    const struct ncref_join_input *input;
    const struct ncref_chunk_index *index;
    bool is_inlined;
    bool has_work; /* some target is to be fetched */
};

static void free_target(void *value)
{
    struct target *target = value;
    if (target) {
        ncref_ranges_reset(&target->ranges);
        free(target->condition);
        ncref_fingerprint_reset(&target->fingerprint);
    }
    free(target);
}

void ncref_fingerprints_reset(struct ncref_map *targets)
{
    ncref_map_reset(targets, free_target);
}

static int check_version(const struct target *earlier, const struct ncref_join_input *input,
                         const struct ncref_map_entry *line, struct ncref_error *err)
{
    struct ncref_fingerprint a = {0};
    struct ncref_fingerprint b = {0};
    int status = ncref_fingerprint_parse(earlier->line, &a, err);
    if (status == NC_NOERR)
        status = ncref_fingerprint_parse(line->value, &b, err);
    if (status == NC_NOERR && !ncref_fingerprint_matches(&a, &b.identity) &&
        (a.identity.size != b.identity.size || a.digests->checksum != b.digests->checksum))
        status = NCREF_FAIL(
            err, NCREF_ECLASH, "%s and %s were made from different versions of %s: scan it again",
            earlier->input->name, input->name, ncref_location_shown(line->key).text);
    ncref_fingerprint_reset(&a);
    ncref_fingerprint_reset(&b);
    return status;
}

/* Leaves *target null where the input refers to an outdated version. */
static int find_target(struct ncref_map *targets, const struct ncref_join_input *input,
                       const char *location, struct target **target, struct ncref_error *err)
{
    *target = NULL;
    if (input->rules.outdated_targets && ncref_map_get(input->rules.outdated_targets, location))
        return NC_NOERR;
    *target = ncref_map_obtain(targets, location, strlen(location), sizeof **target);
    return *target ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_fingerprints_collect(const struct ncref_join_inputs *inputs, struct ncref_map *targets,
                               struct ncref_error *err)
{
    int status = NC_NOERR;
    for (size_t i = 0; i < inputs->count && status == NC_NOERR; i++) {
        const struct ncref_join_input *input = &inputs->items[i];
        struct ncref_map lines = {0};
        status = ncref_dataset_fingerprints_by_location(input->dataset, &lines, err);
        for (size_t n = 0; n < lines.count && status == NC_NOERR; n++) {
            struct target *target;
            status = find_target(targets, input, lines.entries[n].key, &target, err);
            if (target && target->line)
                status = check_version(target, input, &lines.entries[n], err);
            if (target)
                *target = (struct target){.line = lines.entries[n].value, .input = input};
        }
        ncref_map_reset(&lines, NULL);
    }
    return status;
}

/* Finds the target of a reference of the array in hand, and marks it as one to fetch. */
static int want_target(struct walk *walk, const struct ncref_ref *ref, struct target **target,
                       struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_target_location(walk->input->dataset, ref, &location, err));
    int status = find_target(walk->targets, walk->input, location, target, err);
    free(location);
    if (*target) {
        (*target)->input = walk->input;
        (*target)->index = walk->index;
        walk->has_work = true;
    }
    return status;
}

static int cover(struct target *target, const struct ncref_ref *ref, struct ncref_error *err)
{
    if (ref->kind == NCREF_REF_RANGE)
        return ncref_ranges_add(&target->ranges, ref->offset, ref->length, err);
    if (ref->kind == NCREF_REF_PIECES)
        return ncref_ranges_add_part(&target->ranges, ref->pieces, ref->piece_count,
                                     (struct ncref_range){0, ref->length}, err);
    target->last_bytes = ref->kind == NCREF_REF_SUFFIX ? ref->length : UINT64_MAX;
    return NC_NOERR;
}

/* A set cannot hold a condition, so a target that meets its own gets a fingerprint. That covers its
 * head, where most files have their metadata, and the starts of its first and last chunks. */
static int cover_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    (void)chunk;
    struct walk *walk = context;
    struct target *target = NULL;
    if (ref->kind != NCREF_REF_INLINE && (walk->is_inlined || ncref_ref_has_condition(ref)))
        NCREF_TRY(want_target(walk, ref, &target, err));
    if (!target)
        return NC_NOERR;
    NCREF_TRY(ncref_condition_add(&target->condition, ref, err));
    if (walk->is_inlined)
        return cover(target, ref, err);
    struct ncref_range start = {ref->offset, ncref_min(ref->length, HEAD_BYTES)};
    if (!target->wants_window || start.offset < target->first_chunk.offset)
        target->first_chunk = start;
    if (start.offset >= target->last_chunk.offset)
        target->last_chunk = start;
    target->wants_window = true;
    return NC_NOERR;
}

/* How many folders lie between an object and what it vouches for: its array, or if that is
 * inlined, and so describes the others, the whole store. */
static unsigned folder_depth(const struct walk *walk, const char *key)
{
    const char *folder = walk->index->name;
    unsigned depth = 1;
    for (key += walk->is_inlined || !*folder ? 0 : strlen(folder) + 1; *key; key++)
        depth += *key == '/';
    return depth;
}

/* The open has read an array's documents already. */
static int cover_document(struct walk *walk, const struct ncref_document_version *document,
                          const char *name, struct ncref_error *err)
{
    if (!document->is_there || document->is_coded)
        return NC_NOERR;
    const char *folder = walk->index->name;
    char *key = ncref_format("%s%s%s", folder, *folder ? "/" : "", name);
    struct target *target = NULL;
    int status =
        key ? want_target(walk, &(struct ncref_ref){.target = key, .is_key = true}, &target, err)
            : NCREF_FAIL_MEMORY(err);
    /* Of a coordinate, only the attributes can change what the other arrays mean. */
    if (target && (!walk->is_inlined || strcmp(name, ".zarray") != 0))
        target->fingerprint.folder_depth = folder_depth(walk, key);
    free(key);
    if (!target || target->fingerprint.digest_count > 0)
        return status;
    struct ncref_range_digest *digest = ncref_fingerprint_add_digest(&target->fingerprint);
    if (!digest)
        return NCREF_FAIL_MEMORY(err);
    target->fingerprint.identity = document->identity;
    digest->checksum = document->checksum;
    return ncref_ranges_add(&digest->ranges, 0, document->identity.size, err);
}

/* A shard's references come from its index. The first, middle and last chunks are the sample. */
static int cover_object(struct walk *walk, uint64_t chunk, struct ncref_ref *ref,
                        struct ncref_error *err)
{
    const struct ncref_layout *layout = walk->index->layout;
    bool is_sample = chunk == 0 || chunk + 1 == layout->chunk_count ||
                     (chunk == layout->chunk_count / 2 && !walk->is_inlined);
    if (!is_sample && !walk->is_inlined &&
        !(layout->sharding && ncref_shard_place(layout, chunk).slot == 0))
        return NC_NOERR;
    struct target *target = NULL;
    NCREF_TRY(ncref_index_locate(walk->index, chunk, NULL, ref, err));
    if (ref->kind != NCREF_REF_INLINE) /* as a date from the store's name is */
        NCREF_TRY(want_target(walk, ref, &target, err));
    if (!target)
        return NC_NOERR;
    if (is_sample)
        target->fingerprint.folder_depth = folder_depth(walk, ref->target);
    target->wants_window = !walk->is_inlined;
    if (walk->is_inlined)
        ref->kind = NCREF_REF_OBJECT;
    return walk->is_inlined || ref->is_page ? cover(target, ref, err) : NC_NOERR;
}

static int cover_store_array(struct walk *walk, struct ncref_error *err)
{
    const struct ncref_chunk_index *index = walk->index;
    struct ncref_known_version known = {0};
    if (index->version)
        index->version->start(index, &known);
    NCREF_TRY(cover_document(walk, &known.documents[0],
                             index->layout->zarr_format == 3 ? "zarr.json" : ".zarray", err));
    NCREF_TRY(cover_document(walk, &known.documents[1], ".zattrs", err));
    struct ncref_ref ref = {0};
    int status = NC_NOERR;
    for (uint64_t chunk = 0; chunk < index->layout->chunk_count && status == NC_NOERR; chunk++)
        status = cover_object(walk, chunk, &ref, err);
    ncref_ref_reset(&ref);
    return status;
}

static int cover_var(struct walk *walk, const struct ncref_input_var *from, struct ncref_error *err)
{
    bool is_store = from->input->dataset->holds_chunks;
    walk->input = from->input;
    for (size_t i = 0; i < from->var->segment_count; i++) {
        walk->index = from->var->segments[i].index;
        if (!walk->index || !(is_store || walk->is_inlined || walk->index->has_conditions))
            continue;
        struct ncref_map_entry *entry =
            ncref_map_add(&walk->arrays, (const char *)&walk->index, sizeof(void *));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        if (entry->value)
            continue;
        entry->value = (void *)from->input;
        NCREF_TRY(is_store ? cover_store_array(walk, err)
                           : ncref_index_each_ref(walk->index, cover_ref, walk, err));
    }
    return NC_NOERR;
}

/* Adds a digest of all that the line must cover, and one of a sample if that takes too many
 * requests for a read. */
static int add_digests(struct target *target, const struct ncref_request *head,
                       struct ncref_error *err)
{
    struct ncref_fingerprint *fingerprint = &target->fingerprint;
    struct ncref_ranges *ranges = &target->ranges;
    uint64_t size = fingerprint->identity.size;
    uint64_t last = ncref_min(target->last_bytes, size);
    uint64_t window = target->wants_window ? ncref_min(HEAD_BYTES, size) : 0;
    NCREF_TRY(ncref_ranges_add(ranges, size - last, last, err));
    NCREF_TRY(ncref_ranges_add(ranges, (size - window) / 2, window, err));
    const struct ncref_range parts[] = {
        {0, target->condition ? window : 0}, target->first_chunk, target->last_chunk};
    for (size_t i = 0; i < NCREF_COUNT_OF(parts); i++)
        if (ncref_range_end(parts[i]) <= size) /* or else a read tells that it is truncated */
            NCREF_TRY(ncref_ranges_add(ranges, parts[i].offset, parts[i].length, err));
    ncref_ranges_merge(ranges, 0);

    size_t requests = target->input->dataset->holds_chunks ? 1 : NCREF_JOIN_SAMPLE_REQUESTS;
    size_t count = ncref_ranges_count_requests(ranges) > requests ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        struct ncref_range_digest *digest = ncref_fingerprint_add_digest(fingerprint);
        if (!digest)
            return NCREF_FAIL_MEMORY(err);
        NCREF_TRY(i == 0 ? ncref_ranges_add_all(&digest->ranges, ranges, err)
                         : ncref_ranges_sample(ranges, requests, &digest->ranges, err));
        NCREF_TRY(ncref_digests_fetch(digest, 1, 1, head, &digest->checksum, err));
    }
    return NC_NOERR;
}

/* `head` has the target's first bytes. It must still be the file of its line, if it has one. */
static int extend(struct target *target, const struct ncref_request *head, struct ncref_error *err)
{
    struct ncref_fingerprint *fingerprint = &target->fingerprint;
    unsigned depth = fingerprint->folder_depth;
    if (target->line) {
        NCREF_TRY(ncref_fingerprint_parse(target->line, fingerprint, err));
        if (!ncref_fingerprint_matches(fingerprint, &head->identity))
            NCREF_TRY(ncref_fingerprint_check(fingerprint, NCREF_CHECK_REQUESTS, true, head, err));
    } else {
        fingerprint->identity = head->identity;
    }
    fingerprint->folder_depth = (unsigned)ncref_max(depth, fingerprint->folder_depth);
    /* No later read could parse a longer line, and no real history of joins comes near it. */
    return fingerprint->digest_count + 2 <= NCREF_MOST_DIGESTS ? add_digests(target, head, err)
                                                               : NC_NOERR;
}

static int fetch_target(void *context, size_t number, struct ncref_error *err)
{
    const struct ncref_map_entry *entry = &((const struct walk *)context)->targets->entries[number];
    struct target *target = entry->value;
    if (!target->index || target->fingerprint.digest_count > 0)
        return NC_NOERR;
    const struct ncref_dataset *dataset = target->input->dataset;
    struct ncref_pin pin = {0};
    struct ncref_request head = {.location = entry->key,
                                 .span = NCREF_SPAN_START,
                                 .length = HEAD_BYTES,
                                 .flags = NCREF_ANY_CODING |
                                          (dataset->holds_chunks ? NCREF_MAY_BE_ABSENT : 0),
                                 .settings = dataset->settings,
                                 .pin = &pin};
    int status = ncref_io_run(dataset->settings, &head, 1, err);
    if (status == NC_NOERR)
        status = ncref_condition_check(target->condition, &head, err);
    if (status == NC_NOERR && dataset->holds_chunks)
        status = ncref_index_check_object(target->index, &head, err);
    if (status == NC_NOERR && head.outcome == NCREF_GOT_BYTES && !head.is_coded &&
        head.identity.size != NCREF_SIZE_UNKNOWN)
        status = extend(target, &head, err);
    ncref_block_reset(&head.body);
    return status;
}

/* A store must not have changed while the join took from it, so this comes after all else. */
static int recheck_array(void *context, size_t number, struct ncref_error *err)
{
    const struct ncref_map_entry *entry = &((const struct walk *)context)->arrays.entries[number];
    const struct ncref_join_input *input = entry->value;
    const struct ncref_chunk_index *index;
    memcpy(&index, entry->key, sizeof(void *));
    return input && input->dataset->holds_chunks
               ? ncref_index_recheck(index, input->dataset->settings, err)
               : NC_NOERR;
}

static int cover_all(struct walk *walk, const struct ncref_var_plans *plans,
                     struct ncref_error *err)
{
    for (size_t i = 0; i < plans->count; i++) {
        const struct ncref_var_ranges *ranges = &plans->items[i].ranges;
        walk->is_inlined = !plans->items[i].arrangement;
        for (size_t r = 0; r < ranges->count; r++)
            if (ranges->items[r].from)
                NCREF_TRY(cover_var(walk, ranges->items[r].from, err));
    }
    if (!walk->has_work)
        return NC_NOERR;
    NCREF_TRY(ncref_read_in_parallel(walk->targets->count, fetch_target, walk, err));
    return ncref_read_in_parallel(walk->arrays.count, recheck_array, walk, err);
}

int ncref_fingerprints_finish(const struct ncref_var_plans *plans, struct ncref_map *targets,
                              struct ncref_dataset *result, struct ncref_error *err)
{
    struct walk walk = {.targets = targets};
    int status = cover_all(&walk, plans, err);
    ncref_map_reset(&walk.arrays, NULL);
    for (size_t i = 0; i < targets->count && status == NC_NOERR; i++) {
        const char *location = targets->entries[i].key;
        const struct target *target = targets->entries[i].value;
        if (target->fingerprint.digest_count > 0)
            status = ncref_dataset_record_fingerprint(result, location, &target->fingerprint, err);
        else if (target->line)
            status = ncref_dataset_put_fingerprint(result, location, target->line, err);
    }
    return status;
}

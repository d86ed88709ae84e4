#include "info/summary.h"

#include "base/grid.h"
#include "io/location.h"
#include "model/fingerprint.h"
#include "model/targets.h"
#include "model/types.h"
#include "sources/icechunk/icechunk.h"

#include <stdlib.h>
#include <string.h>

/* What the references come to. */
struct references {
    struct ncref_target_list targets;
    struct ncref_map by_array; /* their counts, since the members of a compound share one */
    struct ncref_chunk_counts total;
};

static void add_count(struct ncref_item *object, const char *name, uint64_t count)
{
    ncref_json_put(object, name, ncref_json_new_uint64(count));
}

static void add_lengths(struct ncref_item *object, const char *name, const uint64_t *lengths,
                        int rank)
{
    struct ncref_item *list = ncref_json_put_array(object, name);
    for (int axis = 0; axis < rank; axis++)
        ncref_json_push(list, ncref_json_new_uint64(lengths[axis]));
}

static void add_owned_text(struct ncref_item *object, const char *name, char *text)
{
    ncref_json_put_string(object, name, text);
    free(text);
}

static struct ncref_item *add_object(struct ncref_item *list)
{
    struct ncref_item *object = ncref_json_new_object();
    ncref_json_push(list, object);
    return object;
}

static void sum_counts(struct ncref_chunk_counts *sum, const struct ncref_chunk_counts *counts)
{
    sum->inline_chunks += counts->inline_chunks;
    sum->inline_bytes += counts->inline_bytes;
    sum->referenced_chunks += counts->referenced_chunks;
    sum->referenced_bytes += counts->referenced_bytes;
}

static int count_array(struct references *references, const struct ncref_chunk_index *index,
                       struct ncref_chunk_counts *sum, struct ncref_error *err)
{
    struct ncref_map_entry *entry =
        ncref_map_add(&references->by_array, index->name, strlen(index->name));
    if (entry != NULL && entry->value == NULL &&
        (entry->value = calloc(1, sizeof(struct ncref_chunk_counts))) != NULL) {
        NCREF_TRY(ncref_target_list_gather(&references->targets, index, entry->value, NULL, err));
        sum_counts(&references->total, entry->value);
    }
    if (entry == NULL || entry->value == NULL)
        return NCREF_FAIL_MEMORY(err);
    sum_counts(sum, entry->value);
    return NC_NOERR;
}

/* In a Zarr store only a request for each chunk would tell which are there. */
static bool lists_chunks(const struct ncref_chunk_index *index)
{
    struct ncref_ref ref = {0};
    struct ncref_error err;
    bool is_own_object = index->layout->chunk_count > 0 &&
                         ncref_index_locate(index, 0, NULL, &ref, &err) == NC_NOERR && ref.is_key &&
                         !ref.is_page;
    ncref_ref_reset(&ref);
    return !is_own_object;
}

static void describe_segment(const struct ncref_var *var, const struct ncref_segment *segment,
                             struct ncref_item *list)
{
    struct ncref_item *entry = add_object(list);
    add_lengths(entry, "shape", segment->shape, var->rank);
    add_lengths(entry, "chunk", segment->chunk, var->rank);
    struct ncref_item *codecs = ncref_json_put_array(entry, "codecs");
    const struct ncref_layout *array = segment->layout;
    if (array != NULL && array->unreadable != NULL)
        ncref_json_put_string(entry, "unreadable", array->unreadable->text);
    else if (array != NULL)
        for (size_t i = 0; i < ncref_pipeline_length(array->pipeline); i++)
            ncref_json_push(codecs, ncref_json_new_string(ncref_pipeline_name(array->pipeline, i)));
}

static int describe_chunks(struct references *references, const struct ncref_var *var,
                           struct ncref_item *entry, struct ncref_error *err)
{
    struct ncref_item *segments = ncref_json_put_array(entry, "segments");
    struct ncref_chunk_counts counts = {0};
    uint64_t count = 0;
    bool is_listed = true;
    for (size_t i = 0; i < var->segment_count; i++) {
        const struct ncref_segment *segment = &var->segments[i];
        uint64_t grid[NCREF_MAX_RANK];
        for (int axis = 0; axis < var->rank; axis++)
            grid[axis] =
                ncref_division_count(ncref_segment_division(segment, axis), segment->shape[axis]);
        count += ncref_volume(var->rank, grid, 1);
        describe_segment(var, segment, segments);
        is_listed &= segment->index == NULL || lists_chunks(segment->index);
        if (is_listed && segment->index != NULL)
            NCREF_TRY(count_array(references, segment->index, &counts, err));
    }
    add_count(entry, "chunks", count);
    if (is_listed) {
        add_count(entry, "absent_chunks",
                  count - ncref_min(count, counts.inline_chunks + counts.referenced_chunks));
        add_count(entry, "inline_chunks", counts.inline_chunks);
        add_count(entry, "stored_bytes", counts.inline_bytes + counts.referenced_bytes);
    }
    return NC_NOERR;
}

static int describe_var(struct references *references, const struct ncref_var *var,
                        struct ncref_item *list, struct ncref_error *err)
{
    struct ncref_item *entry = add_object(list);
    add_owned_text(entry, "name", ncref_member_path(var->group, var->name));
    ncref_json_put_string(entry, "type", ncref_type_name(var->type));
    struct ncref_item *dims = ncref_json_put_array(entry, "dimensions");
    for (int axis = 0; axis < var->rank; axis++)
        ncref_json_push(dims, ncref_json_new_string(var->dims[axis]->name));
    add_lengths(entry, "shape", var->shape, var->rank);
    if (var->type != NC_STRING)
        add_count(entry, "bytes", ncref_volume(var->rank, var->shape, ncref_type_size(var->type)));
    return describe_chunks(references, var, entry, err);
}

static void describe_target(const struct ncref_target_chunks *target, const char *line,
                            struct ncref_item *list)
{
    struct ncref_item *entry = add_object(list);
    add_owned_text(entry, "name", ncref_location_without_secrets(target->ref.target));
    add_count(entry, "chunks", target->count);
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_error err;
    bool is_known = line != NULL && ncref_fingerprint_parse(line, &fingerprint, &err) == NC_NOERR;
    if (is_known)
        add_count(entry, "size", fingerprint.identity.size);
    ncref_json_put(entry, "fingerprint", ncref_json_new_bool(is_known));
    /* Without --checksums, a GRIB file's blocks cover only the start of each chunk. */
    const struct ncref_ranges *blocks = &fingerprint.blocks;
    ncref_json_put(
        entry, "checksums",
        ncref_json_new_bool(is_known && blocks->count > 0 &&
                            ncref_range_end(blocks->items[blocks->count - 1]) >= target->end));
    ncref_fingerprint_reset(&fingerprint);
}

static int describe(struct references *references, const struct ncref_dataset *dataset,
                    struct ncref_item *summary, struct ncref_error *err)
{
    add_owned_text(summary, "location", ncref_location_without_secrets(dataset->location));
    ncref_json_put_string(summary, "form", dataset->form);
    NCREF_TRY(ncref_icechunk_describe(dataset, summary, err));
    struct ncref_item *dims = ncref_json_put_array(summary, "dimensions");
    for (size_t i = 0; i < dataset->dim_count; i++) {
        const struct ncref_dim *dim = dataset->dims[i];
        struct ncref_item *entry = add_object(dims);
        add_owned_text(entry, "name", ncref_member_path(dim->group, dim->name));
        add_count(entry, "length", dim->length);
        ncref_json_put(entry, "unlimited", ncref_json_new_bool(dim->is_unlimited));
    }
    struct ncref_item *vars = ncref_json_put_array(summary, "variables");
    for (size_t i = 0; i < dataset->var_count; i++)
        NCREF_TRY(describe_var(references, dataset->vars[i], vars, err));
    add_count(summary, "inline_bytes", references->total.inline_bytes);
    add_count(summary, "referenced_bytes", references->total.referenced_bytes);
    struct ncref_item *list = ncref_json_put_array(summary, "targets");
    for (size_t i = 0; i < references->targets.by_name.count; i++) {
        const struct ncref_target_chunks *target = references->targets.by_name.entries[i].value;
        if (!target->ref.is_key)
            describe_target(target, ncref_map_get(&dataset->fingerprints, target->ref.target),
                            list);
    }
    return NC_NOERR;
}

int ncref_summary_make(const struct ncref_dataset *dataset, struct ncref_item **summary,
                       struct ncref_error *err)
{
    struct references references = {0};
    *summary = ncref_json_new_object();
    int status =
        *summary != NULL ? describe(&references, dataset, *summary, err) : NCREF_FAIL_MEMORY(err);
    ncref_target_list_reset(&references.targets);
    ncref_map_reset(&references.by_array, free);
    return status;
}

#include "copy/plan/planner.h"

#include "base/json_tree.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/form.h"
#include "sources/zarr/written.h"

#include <inttypes.h>
#include <stdlib.h>

/* Whether the store is Zarr in its own right, and not a form of a netCDF file. */
static bool is_plain_zarr(const struct ncref_store *store)
{
    bool is_plain = ncref_store_is_zarr(store);
    for (size_t i = 0; is_plain && i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        is_plain = !ncref_note(node, NCREF_GROUP_NOTE) &&
                   !ncref_json_member(node->attributes, NCREF_SEGMENTS);
    }
    return is_plain;
}

int ncref_plan_slice(struct ncref_planner *planner, const char *name, int axis, uint64_t length,
                     uint64_t *first, uint64_t *end)
{
    const struct ncref_axis_option *slice =
        ncref_axis_options_find(&planner->options->slices, name, axis, 0);
    *first = slice ? slice->first : 0;
    *end = slice && slice->value != NCREF_WHOLE_AXIS ? slice->value : length;
    if (slice && (*end > length || *first >= *end))
        return NCREF_FAIL(planner->err, NC_EEDGE,
                          "--slice goes past the end of dimension %s, whose length is %" PRIu64,
                          slice->dim, length);
    return NC_NOERR;
}

/* Encoding and keys then come from the very code that reads them. */
static int parse_destination(struct ncref_copy_array *array, struct ncref_error *err)
{
    int status = ncref_array_parse(array->documents.metadata, &array->stored, err);
    if (status == NC_NOERR && array->stored->unreadable) {
        *err = *array->stored->unreadable;
        status = err->code;
    }
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the copy of %s", array->documents.path);
    return status;
}

/* zarr-python reads a backslash as a slash, and then cannot list the group above it. */
static int check_path(const char *path, struct ncref_error *err)
{
    if (!strchr(path, '\\'))
        return NC_NOERR;
    return NCREF_FAIL(err, NC_EBADNAME,
                      "%s: Zarr's readers cannot open a store with a backslash in a name; rename "
                      "it, or leave it out with --drop or --vars",
                      path);
}

static int link_to_groups(struct ncref_copy_plan *plan, struct ncref_error *err)
{
    struct ncref_map groups = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->group_count; i++) {
        const char *path = plan->groups[i].path;
        struct ncref_map_entry *entry = ncref_map_add(&groups, path, strlen(path));
        ok = entry != NULL;
        if (ok)
            entry->value = &plan->groups[i];
    }
    for (size_t i = 0; ok && i < plan->array_count; i++) {
        const char *path = plan->arrays[i].documents.path;
        const char *slash = strrchr(path, '/');
        const struct ncref_map_entry *entry =
            ncref_map_find(&groups, path, slash ? (size_t)(slash - path) : 0);
        plan->arrays[i].group = entry ? entry->value : NULL;
    }
    ncref_map_reset(&groups, NULL);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int fill_plan(struct ncref_planner *planner)
{
    struct ncref_copy_plan *plan = planner->plan;
    NCREF_TRY(ncref_plan_choose_vars(planner));
    NCREF_TRY(is_plain_zarr(plan->source->store) ? ncref_plan_mirrored(planner)
                                                 : ncref_plan_exported(planner));
    NCREF_TRY(ncref_copy_options_check_used(planner->options, planner->err));
    for (size_t i = 0; i < plan->group_count; i++)
        NCREF_TRY(check_path(plan->groups[i].path, planner->err));
    for (size_t i = 0; i < plan->array_count; i++) {
        struct ncref_copy_array *array = &plan->arrays[i];
        NCREF_TRY(check_path(array->documents.path, planner->err));
        NCREF_TRY(parse_destination(array, planner->err));
        array->done = calloc(ncref_copy_done_bytes(array), 1);
        if (!array->done)
            return NCREF_FAIL_MEMORY(planner->err);
        /* The source's own record says nothing about the copy. */
        ncref_json_remove_member(array->documents.attributes, NCREF_WRITTEN);
    }
    NCREF_TRY(link_to_groups(plan, planner->err));
    return ncref_plan_mend_attributes(planner);
}

int ncref_copy_plan_make(struct ncref_dataset *source, struct ncref_copy_options *options,
                         struct ncref_copy_plan *plan, struct ncref_error *err)
{
    size_t node_count = source->store->nodes.count;
    struct ncref_planner planner = {.plan = plan, .options = options, .err = err};
    plan->zarr_format = options->zarr_format;
    plan->source = source;
    plan->groups = calloc(ncref_max(source->group_count, node_count), sizeof *plan->groups);
    plan->arrays = calloc(ncref_max(source->var_count, node_count), sizeof *plan->arrays);
    planner.is_chosen = calloc(source->var_count + 1, sizeof *planner.is_chosen);
    int status = plan->groups && plan->arrays && planner.is_chosen ? fill_plan(&planner)
                                                                   : NCREF_FAIL_MEMORY(err);
    free(planner.is_chosen);
    return status;
}

void ncref_copy_plan_reset(struct ncref_copy_plan *plan)
{
    for (size_t i = 0; i < plan->group_count; i++)
        ncref_documents_reset(&plan->groups[i]);
    for (size_t i = 0; i < plan->array_count; i++) {
        struct ncref_copy_array *array = &plan->arrays[i];
        ncref_documents_reset(&array->documents);
        ncref_layout_free(array->stored);
        free(array->passes);
        free((void *)array->done);
    }
    free(plan->groups);
    free(plan->arrays);
    *plan = (struct ncref_copy_plan){0};
}

void ncref_copy_key(const struct ncref_copy_array *array, uint64_t chunk, struct ncref_buf *key)
{
    const char *path = array->documents.path;
    ncref_buf_puts(key, path);
    ncref_buf_puts(key, *path ? "/" : "");
    ncref_chunk_key(array->stored, chunk, key);
}

bool ncref_copy_segment_part(const struct ncref_copy_array *array,
                             const struct ncref_segment *segment, struct ncref_region *part)
{
    *part = array->taken;
    if (array->rank == 0)
        return true;
    int axis = array->var->segment_axis;
    uint64_t first = ncref_max(part->first[axis], segment->start);
    uint64_t end = ncref_min(part->end[axis], segment->start + segment->shape[axis]);
    part->first[axis] = first - segment->start;
    part->end[axis] = ncref_max(end, first) - segment->start;
    return ncref_region_size(part) > 0;
}

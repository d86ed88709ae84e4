#include "write/plan/plan.h"

#include "sources/zarr/import/importer.h"

#include <inttypes.h>
#include <stdlib.h>

struct planner {
    struct ncref_copy_plan *plan;
    struct ncref_error *err;
    struct ncref_map needed_groups; /* the paths above the copied arrays */
    struct ncref_map vars_by_array; /* paths to a variable that shows the array, chosen if any is */
    struct copied_dim {
        bool is_copied;
        uint64_t first;
        struct ncref_dim dim; /* with the length of the slice */
    } * dims;                 /* by their ids */
};

/* The part that --slice leaves of an axis of `length`; see ncref_axis_options_find. */
static int find_slice(struct planner *planner, const char *name, int axis, uint64_t length,
                      uint64_t *first, uint64_t *end)
{
    const struct ncref_axis_option *slice =
        ncref_axis_options_find(&planner->plan->options.slices, name, axis, 0);
    *first = slice ? slice->first : 0;
    *end = slice && slice->value != NCREF_WHOLE_AXIS ? slice->value : length;
    if (slice && (*end > length || *first >= *end))
        return NCREF_FAIL(planner->err, NC_EEDGE,
                          "--slice goes past the end of dimension %s, whose length is %" PRIu64,
                          slice->dim, length);
    return NC_NOERR;
}

static struct ncref_copy_array *new_array(struct planner *planner, const struct ncref_var *var)
{
    struct ncref_copy_array *array = &planner->plan->arrays[planner->plan->array_count++];
    if (var)
        *array = (struct ncref_copy_array){.var = var,
                                           .source_shape = var->shape,
                                           .slice.rank = var->rank,
                                           .segments = var->segments,
                                           .segment_count = var->segment_count,
                                           .segment_axis = var->segment_axis};
    return array;
}

static int add_array(struct planner *planner, struct ncref_copy_array *array,
                     const struct ncref_node *node)
{
    NCREF_TRY(ncref_plan_encode(planner->plan, array, node, planner->err));
    planner->plan->bytes += ncref_region_size(&array->slice) * array->output->value_size;
    const char *path = array->output->documents.path;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (!ncref_map_add(&planner->needed_groups, path, (size_t)(slash - path)))
            return NCREF_FAIL_MEMORY(planner->err);
    return NC_NOERR;
}

/* With --vars, only the groups that are in use are copied. The arrays must come first. */
static bool is_group_copied(const struct planner *planner, const char *path)
{
    return !planner->plan->options.vars || !*path ||
           ncref_map_find(&planner->needed_groups, path, strlen(path));
}

/* Whether the variable has the array's own shape and elements. */
static bool shows_as_stored(const struct ncref_var *var, const struct ncref_layout *layout)
{
    enum ncref_kind kind = layout->dtype.kind;
    return var && var->rank == layout->rank &&
           (kind == NCREF_KIND_VLEN || kind == NCREF_KIND_INT || kind == NCREF_KIND_UINT ||
            (kind == NCREF_KIND_FLOAT && layout->dtype.size >= sizeof(float)));
}

static int add_stored_array(struct planner *planner, const struct ncref_chunk_index *index,
                            const struct ncref_var *var)
{
    const struct ncref_layout *layout = index->layout;
    struct ncref_copy_array *array = new_array(planner, var);
    if (!shows_as_stored(var, layout)) {
        *array = (struct ncref_copy_array){.var = var,
                                           .takes_elements = true,
                                           .source_shape = layout->shape,
                                           .slice.rank = layout->rank,
                                           .segments = &array->whole,
                                           .segment_count = 1,
                                           .whole = {.layout = layout, .index = index}};
        memcpy(array->whole.shape, layout->shape, sizeof layout->shape);
        memcpy(array->whole.chunk, layout->chunk, sizeof layout->chunk);
    }
    const struct ncref_node *node = ncref_index_node(index);
    for (int axis = 0; axis < layout->rank; axis++)
        NCREF_TRY(find_slice(planner, ncref_import_dim_name(node, axis), axis, layout->shape[axis],
                             &array->slice.first[axis], &array->slice.end[axis]));
    return add_array(planner, array, node);
}

/* A plain Zarr store is copied array by array, with its own documents. */
static int add_stored_arrays(struct planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_chunk_index *index = source->vars[i]->segments->index;
        if (index &&
            (planner->plan->is_chosen[i] || !ncref_map_get(&planner->vars_by_array, index->name)))
            NCREF_TRY(
                ncref_map_put(&planner->vars_by_array, index->name, source->vars[i], planner->err));
    }
    for (size_t i = 0; i < source->index_count; i++) {
        const struct ncref_chunk_index *index = source->indexes[i];
        const struct ncref_var *var = ncref_map_get(&planner->vars_by_array, index->name);
        bool is_chosen = var ? planner->plan->is_chosen[var->index] : !planner->plan->options.vars;
        int status = is_chosen ? add_stored_array(planner, index, var) : NC_NOERR;
        if (status != NC_NOERR) {
            ncref_error_prefix(planner->err, "array /%s", index->name);
            return status;
        }
    }
    for (size_t i = 0; i < source->store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(source->store, i);
        if (node->array || !is_group_copied(planner, node->path))
            continue;
        struct ncref_output *output = &planner->plan->output;
        struct ncref_documents documents = {0};
        int status = ncref_original_group(node, output->zarr_format, &documents, planner->err);
        NCREF_TRY(ncref_output_add_group(output, &documents, status, planner->err));
    }
    return NC_NOERR;
}

/* With --vars, only the dimensions that are in use are copied. */
static int slice_dims(struct planner *planner)
{
    const struct ncref_copy_plan *plan = planner->plan;
    const struct ncref_dataset *source = plan->source;
    for (size_t i = 0; i < source->var_count; i++)
        for (int axis = 0; axis < source->vars[i]->rank; axis++)
            planner->dims[source->vars[i]->dims[axis]->id].is_copied |= plan->is_chosen[i];
    for (size_t i = 0; i < source->dim_count; i++) {
        struct copied_dim *copied = &planner->dims[i];
        copied->is_copied |= !plan->options.vars;
        copied->dim = *source->dims[i];
        if (copied->is_copied)
            NCREF_TRY(find_slice(planner, copied->dim.name, -1, copied->dim.length, &copied->first,
                                 &copied->dim.length));
        copied->dim.length -= copied->first;
    }
    return NC_NOERR;
}

/* Gives `copied` the members of `group` that are copied, which its annotation lists. */
static int list_members(const struct planner *planner, const struct ncref_group *group,
                        struct ncref_group *copied)
{
    for (size_t i = 0; i < group->dims.count; i++) {
        const struct ncref_dim *dim = group->dims.entries[i].value;
        if (planner->dims[dim->id].is_copied)
            NCREF_TRY(
                ncref_map_put(&copied->dims, dim->name, &planner->dims[dim->id].dim, planner->err));
    }
    for (size_t i = 0; i < group->vars.count; i++) {
        const struct ncref_var *var = group->vars.entries[i].value;
        if (planner->plan->is_chosen[var->index])
            NCREF_TRY(ncref_map_put(&copied->vars, var->name, var, planner->err));
    }
    for (size_t i = 0; i < group->groups.count; i++) {
        const struct ncref_group *child = group->groups.entries[i].value;
        if (is_group_copied(planner, child->path + 1))
            NCREF_TRY(ncref_map_put(&copied->groups, child->name, child, planner->err));
    }
    return NC_NOERR;
}

static int add_group(struct planner *planner, const struct ncref_group *group)
{
    struct ncref_copy_plan *plan = planner->plan;
    struct ncref_group copied = {
        .name = group->name, .parent = group->parent, .attrs = group->attrs};
    struct ncref_documents documents = {0};
    int status = list_members(planner, group, &copied);
    if (status == NC_NOERR)
        status = ncref_export_group(&copied, plan->output.zarr_format, &documents, planner->err);
    if (status == NC_NOERR)
        status =
            ncref_original_restore_nested(plan->source, &group->attrs, &documents, planner->err);
    ncref_map_reset(&copied.dims, NULL);
    ncref_map_reset(&copied.vars, NULL);
    ncref_map_reset(&copied.groups, NULL);
    return ncref_output_add_group(&plan->output, &documents, status, planner->err);
}

/* Any other source is exported from its variables and groups. */
static int add_vars(struct planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    NCREF_TRY(slice_dims(planner));
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_var *var = source->vars[i];
        if (!planner->plan->is_chosen[i])
            continue;
        struct ncref_copy_array *array = new_array(planner, var);
        for (int axis = 0; axis < var->rank; axis++) {
            const struct copied_dim *copied = &planner->dims[var->dims[axis]->id];
            array->slice.first[axis] = copied->first;
            array->slice.end[axis] = copied->first + copied->dim.length;
        }
        int status = add_array(planner, array, NULL);
        if (status != NC_NOERR) {
            ncref_error_prefix(planner->err, "variable %s", var->name);
            return status;
        }
    }
    for (size_t i = 0; i < source->group_count; i++)
        if (is_group_copied(planner, source->groups[i]->path + 1))
            NCREF_TRY(add_group(planner, source->groups[i]));
    return NC_NOERR;
}

static int fill_plan(struct planner *planner, const struct ncref_observer *observer)
{
    struct ncref_copy_plan *plan = planner->plan;
    const struct ncref_plan_options *options = &plan->options;
    struct ncref_error *err = planner->err;
    if (!plan->arrays || !plan->is_chosen || !planner->dims)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_select_vars(plan, observer, err));
    NCREF_TRY(ncref_is_plain_zarr(plan->source) ? add_stored_arrays(planner) : add_vars(planner));
    NCREF_TRY(ncref_plan_options_check_used(options, err));
    if (options->slices.count > 0 || options->vars || options->drop)
        NCREF_TRY(ncref_update_attributes(plan, err));
    return ncref_output_seal(&plan->output, err);
}

int ncref_copy_plan_make(struct ncref_copy_plan *plan, const struct ncref_observer *observer,
                         struct ncref_error *err)
{
    const struct ncref_dataset *source = plan->source;
    plan->output.zarr_format = plan->options.zarr_format;
    plan->is_chosen = calloc(source->var_count + 1, sizeof *plan->is_chosen);
    plan->arrays =
        calloc(ncref_max(source->var_count, source->index_count) + 1, sizeof *plan->arrays);
    struct planner planner = {.plan = plan,
                              .err = err,

                              .dims = calloc(source->dim_count + 1, sizeof *planner.dims)};
    int status = fill_plan(&planner, observer);
    ncref_map_reset(&planner.vars_by_array, NULL);
    ncref_map_reset(&planner.needed_groups, NULL);
    free(planner.dims);
    return status;
}

void ncref_copy_plan_reset(struct ncref_copy_plan *plan)
{
    for (size_t i = 0; i < plan->array_count; i++)
        free(plan->arrays[i].passes_through);
    free(plan->arrays);
    free(plan->is_chosen);
    ncref_plan_options_reset(&plan->options);
    ncref_output_reset(&plan->output);
}

#include "write/plan/steps.h"

#include "model/names.h"
#include "sources/zarr/import/importer.h"
#include "sources/zarr/written.h"

#include <inttypes.h>
#include <stdlib.h>

struct planner {
    struct ncref_copy_plan *plan;
    struct ncref_error *err;

    /* A plain Zarr store is copied array by array. */
    struct ncref_map vars_by_array; /* paths to a variable that shows the array, chosen if any is */
    struct ncref_map needed_groups; /* the paths above the copied arrays */

    /* Any other source is exported from a description of what is copied. */
    struct ncref_dataset *subset;
    struct kept_group {
        bool is_kept;
        struct ncref_group *group;
    } * groups; /* this and the next by the ids in the source */
    struct kept_dim {
        bool is_kept;
        struct ncref_dim *dim;
        uint64_t first;
    } * dims;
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

/* Chooses how the array is stored, and adds it to the output. It is exported from `described`, or
 * without that from the source's own documents. */
static int add_array(struct planner *planner, struct ncref_encoding *encoding,
                     const struct ncref_var *described)
{
    struct ncref_copy_plan *plan = planner->plan;
    struct ncref_copy_array *array = encoding->array;
    struct ncref_error *err = planner->err;
    struct ncref_documents documents = {0};
    encoding->options = &plan->options;
    int status = ncref_encoding_choose(encoding, err);
    if (status == NC_NOERR)
        status = described ? ncref_export_var(described, &encoding->zarr, &documents, err)
                           : ncref_original_array(ncref_index_node(array->main->index), array->var,
                                                  &encoding->zarr, &documents, err);
    if (status == NC_NOERR && described)
        status = ncref_original_restore_nested(plan->source, &described->attrs, &documents, err);
    /* The source's record of its chunks says nothing about the copy. */
    ncref_json_remove_member(documents.attributes, NCREF_WRITTEN);
    if (status == NC_NOERR)
        status = ncref_output_add_array(&plan->output, &documents, array->takes_elements,
                                        &array->output, err);
    if (status == NC_NOERR)
        plan->bytes += ncref_region_size(&array->slice) * array->output->value_size;
    ncref_documents_reset(&documents);
    ncref_json_free(encoding->codecs);
    return status;
}

/* The same for a group, which is `described` or is this `node` of the source. */
static int add_group(struct planner *planner, const struct ncref_group *described,
                     const struct ncref_node *node)
{
    struct ncref_copy_plan *plan = planner->plan;
    struct ncref_error *err = planner->err;
    int format = plan->output.zarr_format;
    struct ncref_documents documents = {0};
    int status = described ? ncref_export_group(described, format, &documents, err)
                           : ncref_original_group(node, format, &documents, err);
    if (status == NC_NOERR && described)
        status = ncref_original_restore_nested(plan->source, &described->attrs, &documents, err);
    if (status == NC_NOERR)
        status = ncref_output_add_group(&plan->output, &documents, err);
    ncref_documents_reset(&documents);
    return status;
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
    struct ncref_encoding encoding = {.array = array, .keeps_layout = true};
    for (int axis = 0; axis < layout->rank; axis++) {
        encoding.dim_names[axis] = ncref_import_dim_name(ncref_index_node(index), axis);
        NCREF_TRY(find_slice(planner, encoding.dim_names[axis], axis, layout->shape[axis],
                             &array->slice.first[axis], &array->slice.end[axis]));
    }
    for (const char *slash = index->name; (slash = strchr(slash, '/')); slash++)
        if (!ncref_map_add(&planner->needed_groups, index->name, (size_t)(slash - index->name)))
            return NCREF_FAIL_MEMORY(planner->err);
    return add_array(planner, &encoding, NULL);
}

static int add_stored_arrays(struct planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    bool takes_all = !planner->plan->options.vars;
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_chunk_index *index = source->vars[i]->segments->index;
        if (!index)
            continue;
        struct ncref_map_entry *entry =
            ncref_map_add(&planner->vars_by_array, index->name, strlen(index->name));
        if (!entry)
            return NCREF_FAIL_MEMORY(planner->err);
        if (!entry->value || planner->plan->is_chosen[i])
            entry->value = source->vars[i];
    }
    for (size_t i = 0; i < source->index_count; i++) {
        const struct ncref_chunk_index *index = source->indexes[i];
        const struct ncref_var *var = ncref_map_get(&planner->vars_by_array, index->name);
        bool is_chosen = var ? planner->plan->is_chosen[var->index] : takes_all;
        int status = is_chosen ? add_stored_array(planner, index, var) : NC_NOERR;
        if (status != NC_NOERR) {
            ncref_error_prefix(planner->err, "array /%s", index->name);
            return status;
        }
    }
    for (size_t i = 0; i < source->store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(source->store, i);
        if (!node->array &&
            (takes_all || i == 0 ||
             ncref_map_find(&planner->needed_groups, node->path, strlen(node->path))))
            NCREF_TRY(add_group(planner, NULL, node));
    }
    return NC_NOERR;
}

/* Gives the subset its groups and dimensions. With --vars, those are only the ones in use. */
static int describe_groups_and_dims(struct planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    struct ncref_error *err = planner->err;
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_var *var = source->vars[i];
        if (!planner->plan->is_chosen[i])
            continue;
        for (const struct ncref_group *group = var->group; group; group = group->parent)
            planner->groups[group->id].is_kept = true;
        for (int axis = 0; axis < var->rank; axis++)
            planner->dims[var->dims[axis]->id].is_kept = true;
    }
    planner->groups[0] = (struct kept_group){true, planner->subset->groups[0]};
    for (size_t i = 0; i < source->group_count; i++) {
        const struct ncref_group *group = source->groups[i];
        struct kept_group *kept = &planner->groups[i];
        if (planner->plan->options.vars && !kept->is_kept)
            continue;
        if (group->parent)
            NCREF_TRY(ncref_dataset_add_group(planner->subset,
                                              planner->groups[group->parent->id].group, group->name,
                                              &kept->group, err));
        NCREF_TRY(ncref_attrs_put_all(&kept->group->attrs, &group->attrs, err));
    }
    for (size_t i = 0; i < source->dim_count; i++) {
        const struct ncref_dim *dim = source->dims[i];
        struct kept_dim *kept = &planner->dims[i];
        uint64_t end = 0;
        if (planner->plan->options.vars && !kept->is_kept)
            continue;
        NCREF_TRY(find_slice(planner, dim->name, -1, dim->length, &kept->first, &end));
        NCREF_TRY(ncref_dataset_add_dim(planner->subset, planner->groups[dim->group->id].group,
                                        dim->name, end - kept->first, dim->is_unlimited, &kept->dim,
                                        err));
    }
    return NC_NOERR;
}

static int add_var(struct planner *planner, const struct ncref_var *var)
{
    struct ncref_copy_array *array = new_array(planner, var);
    struct ncref_encoding encoding = {.array = array};
    struct ncref_dim *dims[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++) {
        const struct kept_dim *kept = &planner->dims[var->dims[axis]->id];
        const char *name = var->dims[axis]->name;
        dims[axis] = kept->dim;
        encoding.dim_names[axis] = ncref_dim_name_is_made_up(name) ? NULL : name;
        array->slice.first[axis] = kept->first;
        array->slice.end[axis] = kept->first + kept->dim->length;
    }
    struct ncref_var *described;
    NCREF_TRY(ncref_dataset_add_var(planner->subset, planner->groups[var->group->id].group,
                                    var->name, var->type, var->rank, dims, &described,
                                    planner->err));
    NCREF_TRY(ncref_attrs_put_all(&described->attrs, &var->attrs, planner->err));
    return add_array(planner, &encoding, described);
}

static int add_vars(struct planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    NCREF_TRY(ncref_dataset_new(&planner->subset, planner->err));
    NCREF_TRY(describe_groups_and_dims(planner));
    for (size_t i = 0; i < source->var_count; i++) {
        int status = planner->plan->is_chosen[i] ? add_var(planner, source->vars[i]) : NC_NOERR;
        if (status != NC_NOERR) {
            ncref_error_prefix(planner->err, "variable %s", source->vars[i]->name);
            return status;
        }
    }
    /* A group's annotation lists its variables, so groups come last. */
    for (size_t i = 0; i < planner->subset->group_count; i++)
        NCREF_TRY(add_group(planner, planner->subset->groups[i], NULL));
    return NC_NOERR;
}

static int fill_plan(struct planner *planner, const struct ncref_observer *observer)
{
    struct ncref_copy_plan *plan = planner->plan;
    const struct ncref_plan_options *options = &plan->options;
    struct ncref_error *err = planner->err;
    if (!plan->arrays || !plan->is_chosen || !planner->groups || !planner->dims)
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
                              .groups = calloc(source->group_count, sizeof *planner.groups),
                              .dims = calloc(source->dim_count + 1, sizeof *planner.dims)};
    int status = fill_plan(&planner, observer);
    ncref_map_reset(&planner.vars_by_array, NULL);
    ncref_map_reset(&planner.needed_groups, NULL);
    ncref_dataset_free(planner.subset);
    free(planner.groups);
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

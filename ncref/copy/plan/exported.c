/* The plan for a source in netCDF's terms: a description of what is copied, which is exported. */
#include "copy/plan/planner.h"

#include "model/names.h"
#include "model/types.h"

#include <stdlib.h>

/* What stands for the source's groups and dimensions in the description, by id. */
struct subset {
    struct ncref_planner *planner;
    struct ncref_dataset *dataset;
    struct kept_group {
        bool is_kept;
        struct ncref_group *group;
    } * groups;
    struct kept_dim {
        bool is_kept;
        struct ncref_dim *dim;
        uint64_t first;
    } * dims;
};

static void mark_needed(struct subset *subset)
{
    const struct ncref_planner *planner = subset->planner;
    const struct ncref_dataset *source = planner->plan->source;
    for (size_t i = 0; i < source->group_count; i++)
        subset->groups[i].is_kept = !planner->is_subset || i == 0;
    for (size_t i = 0; i < source->dim_count; i++)
        subset->dims[i].is_kept = !planner->is_subset;
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_var *var = source->vars[i];
        if (!planner->is_chosen[i])
            continue;
        for (const struct ncref_group *group = var->group; group; group = group->parent)
            subset->groups[group->id].is_kept = true;
        for (int axis = 0; axis < var->rank; axis++)
            subset->dims[var->dims[axis]->id].is_kept = true;
    }
}

static int copy_attrs(const struct ncref_attrs *from, struct ncref_attrs *to,
                      struct ncref_error *err)
{
    for (const struct ncref_attr *attr = from->items; attr < from->items + from->count; attr++)
        NCREF_TRY(ncref_attrs_put(to, attr->name, attr->type, attr->length, attr->values, err));
    return NC_NOERR;
}

/* netCDF shows nested attributes as text, but they were JSON and stay so. */
static int restore_nested(const struct ncref_store *store, const struct ncref_attrs *attrs,
                          struct ncref_documents *documents, struct ncref_error *err)
{
    const struct ncref_node *node = ncref_map_get(&store->nodes, documents->path);
    const struct ncref_item *stored =
        node && ncref_json_is_object(node->attributes) ? node->attributes : NULL;
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, stored) {
        if (ncref_json_is_string(item) || ncref_json_is_number(item))
            continue;
        const struct ncref_attr *attr = ncref_attrs_find(attrs, item->name);
        if (attr && attr->type == NC_CHAR &&
            !ncref_json_set(documents->attributes, item->name, ncref_json_copy(item)))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

static int add_group(struct subset *subset, const struct ncref_group *group)
{
    struct ncref_error *err = subset->planner->err;
    struct ncref_group **kept = &subset->groups[group->id].group;
    *kept = subset->dataset->groups[0];
    if (group->parent)
        NCREF_TRY(ncref_dataset_add_group(subset->dataset, subset->groups[group->parent->id].group,
                                          group->name, kept, err));
    return copy_attrs(&group->attrs, &(*kept)->attrs, err);
}

static int add_dim(struct subset *subset, const struct ncref_dim *dim)
{
    struct kept_dim *kept = &subset->dims[dim->id];
    uint64_t end = 0;
    NCREF_TRY(ncref_plan_slice(subset->planner, dim->name, -1, dim->length, &kept->first, &end));
    return ncref_dataset_add_dim(subset->dataset, subset->groups[dim->group->id].group, dim->name,
                                 end - kept->first, dim->is_unlimited, &kept->dim,
                                 subset->planner->err);
}

static int add_var(struct subset *subset, const struct ncref_var *var)
{
    struct ncref_planner *planner = subset->planner;
    struct ncref_copy_array *array = &planner->plan->arrays[planner->plan->array_count++];
    *array = (struct ncref_copy_array){
        .var = var, .shown = var, .rank = var->rank, .element_size = ncref_type_size(var->type)};
    struct ncref_dim *dims[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++) {
        const struct kept_dim *kept = &subset->dims[var->dims[axis]->id];
        const char *name = var->dims[axis]->name;
        dims[axis] = kept->dim;
        array->dim_names[axis] = ncref_dim_name_is_made_up(name) ? NULL : name;
        array->taken.first[axis] = kept->first;
        array->taken.end[axis] = kept->first + kept->dim->length;
    }
    struct ncref_var *described;
    NCREF_TRY(ncref_dataset_add_var(subset->dataset, subset->groups[var->group->id].group,
                                    var->name, var->type, var->rank, dims, &described,
                                    planner->err));
    NCREF_TRY(copy_attrs(&var->attrs, &described->attrs, planner->err));
    NCREF_TRY(ncref_plan_storage(planner, array, described, false));
    return restore_nested(planner->plan->source->store, &var->attrs, &array->documents,
                          planner->err);
}

static int describe(struct subset *subset)
{
    const struct ncref_planner *planner = subset->planner;
    const struct ncref_dataset *source = planner->plan->source;
    mark_needed(subset);
    for (size_t i = 0; i < source->group_count; i++)
        if (subset->groups[i].is_kept)
            NCREF_TRY(add_group(subset, source->groups[i]));
    for (size_t i = 0; i < source->dim_count; i++)
        if (subset->dims[i].is_kept)
            NCREF_TRY(add_dim(subset, source->dims[i]));
    for (size_t i = 0; i < source->var_count; i++) {
        int status = planner->is_chosen[i] ? add_var(subset, source->vars[i]) : NC_NOERR;
        if (status != NC_NOERR) {
            ncref_error_prefix(planner->err, "variable %s", source->vars[i]->name);
            return status;
        }
    }
    return NC_NOERR;
}

static int export_groups(const struct subset *subset)
{
    struct ncref_copy_plan *plan = subset->planner->plan;
    struct ncref_error *err = subset->planner->err;
    for (size_t i = 0; i < subset->dataset->group_count; i++) {
        const struct ncref_group *group = subset->dataset->groups[i];
        struct ncref_documents *documents = &plan->groups[plan->group_count++];
        NCREF_TRY(ncref_export_group(group, plan->zarr_format, documents, err));
        NCREF_TRY(restore_nested(plan->source->store, &group->attrs, documents, err));
    }
    return NC_NOERR;
}

int ncref_plan_exported(struct ncref_planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    struct subset subset = {.planner = planner,
                            .groups = calloc(source->group_count, sizeof *subset.groups),
                            .dims = calloc(source->dim_count + 1, sizeof *subset.dims)};
    int status = subset.groups && subset.dims ? ncref_dataset_new(&subset.dataset, planner->err)
                                              : NCREF_FAIL_MEMORY(planner->err);
    if (status == NC_NOERR)
        status = describe(&subset);
    if (status == NC_NOERR)
        status = export_groups(&subset);
    ncref_dataset_free(subset.dataset);
    free(subset.groups);
    free(subset.dims);
    return status;
}

/* The result's groups, dimensions and global attributes, and the list of its variables. */
#include "join/plan.h"

#include "model/types.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LIGHT_STEP_BYTES 64
#define MOST_REPORTED 12

struct catalog {
    struct ncref_plan *plan;
    struct ncref_group **groups;           /* the result's, by the ids of the input in hand */
    struct ncref_map dim_origins;          /* a dimension's id to the input that defined it */
    struct ncref_map differing_attributes; /* names */
};

static int merge_attributes(struct catalog *catalog, const struct ncref_group *from,
                            struct ncref_group *to, bool is_first)
{
    struct ncref_error *err = catalog->plan->err;
    for (size_t i = 0; i < from->attrs.count; i++) {
        const struct ncref_attr *attr = &from->attrs.items[i];
        const struct ncref_attr *kept = is_first ? NULL : ncref_attrs_find(&to->attrs, attr->name);
        if (!kept)
            NCREF_TRY(ncref_attrs_put(&to->attrs, attr->name, attr->type, attr->length,
                                      attr->values, err));
        else if (!ncref_attr_equals(kept, attr) &&
                 !ncref_map_add(&catalog->differing_attributes, attr->name, strlen(attr->name)))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

static int define_joined_dim(struct ncref_plan *plan, struct ncref_group *group, bool is_unlimited)
{
    return ncref_dataset_add_dim(plan->result, group, plan->dim_name, plan->step_count,
                                 is_unlimited, &plan->dim, plan->err);
}

static int merge_dims(struct catalog *catalog, struct ncref_input_set *input,
                      const struct ncref_group *from, struct ncref_group *to)
{
    struct ncref_plan *plan = catalog->plan;
    if (!plan->dim && !input->dim && input->step_count > 0 && strcmp(to->path, plan->dim_path) == 0)
        NCREF_TRY(define_joined_dim(plan, to, plan->labels.count == 0));
    for (size_t i = 0; i < from->dims.count; i++) {
        const struct ncref_dim *dim = from->dims.entries[i].value;
        struct ncref_dim *added;
        if (ncref_map_get(&to->dims, dim->name))
            continue;
        if (dim == input->dim) {
            NCREF_TRY(define_joined_dim(plan, to, dim->is_unlimited));
            continue;
        }
        NCREF_TRY(ncref_dataset_add_dim(plan->result, to, dim->name, dim->length, dim->is_unlimited,
                                        &added, plan->err));
        struct ncref_map_entry *origin =
            ncref_map_add(&catalog->dim_origins, (const char *)&added->id, sizeof added->id);
        if (!origin)
            return NCREF_FAIL_MEMORY(plan->err);
        origin->value = input;
    }
    return NC_NOERR;
}

static int merge_group(struct catalog *catalog, struct ncref_input_set *input,
                       const struct ncref_group *from)
{
    struct ncref_plan *plan = catalog->plan;
    struct ncref_group *parent = from->parent ? catalog->groups[from->parent->id] : NULL;
    struct ncref_group *to =
        parent ? ncref_map_get(&parent->groups, from->name) : plan->result->groups[0];
    if (!to)
        NCREF_TRY(ncref_dataset_add_group(plan->result, parent, from->name, &to, plan->err));
    catalog->groups[from->id] = to;
    NCREF_TRY(merge_attributes(catalog, from, to, to->attrs.count == 0));
    return merge_dims(catalog, input, from, to);
}

/* The dimensions that a holding has in the result. */
static int map_dims(const struct catalog *catalog, const struct ncref_holding *holding,
                    struct ncref_dim **dims, int *rank)
{
    const struct ncref_plan *plan = catalog->plan;
    const struct ncref_var *var = holding->var;
    *rank = var->rank + holding->adds_axis;
    for (int axis = 0, own = 0; axis < *rank; axis++) {
        if (axis == holding->axis) {
            dims[axis] = plan->dim;
            own += !holding->adds_axis;
            continue;
        }
        const struct ncref_dim *dim = var->dims[own++];
        dims[axis] = ncref_map_get(&catalog->groups[dim->group->id]->dims, dim->name);
        if (dims[axis]->length == dim->length)
            continue;
        const struct ncref_map_entry *origin =
            ncref_map_find(&catalog->dim_origins, (const char *)&dims[axis]->id, sizeof(int));
        const struct ncref_input_set *other = origin ? origin->value : plan->ordered[0];
        return NCREF_FAIL(
            plan->err, NCREF_ECLASH,
            "the grids differ: dimension %s has %" PRIu64 " points in %s and %" PRIu64 " in %s%s",
            dim->name, dims[axis]->length, other->name, dim->length, holding->input->name,
            plan->dim_name ? "" : "; to join along it, name it with --join");
    }
    return NC_NOERR;
}

static bool is_light(const struct ncref_joined_var *joined, nc_type type)
{
    if (joined->axis < 0 || joined->rank > 2)
        return false;
    uint64_t width = joined->rank == 2 ? joined->dims[1 - joined->axis]->length : 1;
    return width <= LIGHT_STEP_BYTES / ncref_type_size(type);
}

char *ncref_joined_path(const struct ncref_var *var)
{
    return ncref_format("%s/%s", var->group->parent ? var->group->path : "", var->name);
}

static int find_joined(struct ncref_plan *plan, const struct ncref_var *var,
                       struct ncref_joined_var **joined)
{
    char *path = ncref_joined_path(var);
    struct ncref_map_entry *entry = path ? ncref_map_add(&plan->vars, path, strlen(path)) : NULL;
    free(path);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof **joined);
    if (!entry || !entry->value)
        return NCREF_FAIL_MEMORY(plan->err);
    *joined = entry->value;
    (*joined)->path = entry->key;
    return NC_NOERR;
}

static int add_holding(struct catalog *catalog, struct ncref_holding *holding)
{
    struct ncref_plan *plan = catalog->plan;
    struct ncref_dim *dims[NCREF_MAX_RANK] = {0};
    int rank;
    struct ncref_joined_var *joined;
    NCREF_TRY(map_dims(catalog, holding, dims, &rank));
    NCREF_TRY(find_joined(plan, holding->var, &joined));
    /* A fixed variable in a file that changed keeps its place, but only until another input has it.
     */
    const uint8_t *tenure = joined->holding_count == 1 ? joined->holdings[0]->tenure : NULL;
    if (tenure && joined->axis < 0 && *tenure == NCREF_STALE) {
        joined->replaced = joined->holdings[0];
        joined->holding_count = 0;
    }
    if (joined->holding_count == 0) {
        joined->group = catalog->groups[holding->var->group->id];
        joined->axis = holding->axis;
        joined->rank = rank;
        memcpy(joined->dims, dims, sizeof dims);
        joined->is_light = is_light(joined, holding->var->type);
    } else if (memcmp(joined->dims, dims, sizeof dims) != 0) {
        return NCREF_FAIL(
            plan->err, NCREF_ECLASH, "the grids differ: %s has other dimensions in %s than in %s",
            ncref_joined_name(joined), holding->input->name, joined->holdings[0]->input->name);
    }
    if (!NCREF_RESERVE(joined->holdings, joined->holding_capacity, joined->holding_count + 1))
        return NCREF_FAIL_MEMORY(plan->err);
    joined->holdings[joined->holding_count++] = holding;
    holding->joined = joined;
    return NC_NOERR;
}

static int add_input(struct catalog *catalog, struct ncref_input_set *input)
{
    const struct ncref_dataset *dataset = input->dataset;
    free(catalog->groups);
    catalog->groups = calloc(dataset->group_count, sizeof(struct ncref_group *));
    if (!catalog->groups)
        return NCREF_FAIL_MEMORY(catalog->plan->err);
    for (size_t i = 0; i < dataset->group_count; i++)
        NCREF_TRY(merge_group(catalog, input, dataset->groups[i]));
    for (size_t i = 0; i < dataset->var_count; i++) {
        struct ncref_holding *holding = &input->holdings[i];
        if (!holding->is_dropped)
            NCREF_TRY(add_holding(catalog, holding));
    }
    return NC_NOERR;
}

void ncref_plan_note_attrs(struct ncref_plan *plan, const char *kind, const struct ncref_map *names)
{
    if (names->count == 0)
        return;
    ncref_buf_printf(&plan->notes, "%s attributes that differ are as in %s:", kind,
                     plan->ordered[0]->name);
    for (size_t i = 0; i < ncref_min(names->count, MOST_REPORTED); i++)
        ncref_buf_printf(&plan->notes, "%s %s", i > 0 ? "," : "", names->entries[i].key);
    if (names->count > MOST_REPORTED)
        ncref_buf_printf(&plan->notes, " and %zu more", names->count - MOST_REPORTED);
    ncref_buf_append(&plan->notes, "", 1);
}

int ncref_plan_catalog(struct ncref_plan *plan)
{
    NCREF_TRY(ncref_dataset_new(&plan->result, plan->err));
    struct catalog catalog = {.plan = plan};
    int status = NC_NOERR;
    for (size_t i = 0; i < plan->input_count && status == NC_NOERR; i++)
        status = add_input(&catalog, plan->ordered[i]);
    ncref_plan_note_attrs(plan, "global", &catalog.differing_attributes);
    free(catalog.groups);
    ncref_map_reset(&catalog.dim_origins, NULL);
    ncref_map_reset(&catalog.differing_attributes, NULL);
    return status;
}

#include "join/variables/catalog.h"

#include "model/types.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SMALL_STEP_BYTES 64

struct merger {
    const struct ncref_join_inputs *inputs;
    const struct ncref_axis *axis;
    struct ncref_dataset *result;
    struct ncref_catalog *catalog;
    struct ncref_group **groups; /* the result's, by the ids of the input in hand */
    struct ncref_error *err;
};

static int merge_attrs(struct merger *in, const struct ncref_group *from, struct ncref_group *to)
{
    for (size_t i = 0; i < from->attrs.count; i++) {
        const struct ncref_attr *attr = &from->attrs.items[i];
        const struct ncref_attr *kept = ncref_attrs_find(&to->attrs, attr->name);
        if (!kept)
            NCREF_TRY(ncref_attrs_put(&to->attrs, attr->name, attr->type, attr->length,
                                      attr->values, in->err));
        else if (!ncref_attr_equals(kept, attr))
            NCREF_TRY(ncref_map_put(&in->catalog->differing_attrs, attr->name, NULL, in->err));
    }
    return NC_NOERR;
}

static int merge_dims(struct merger *in, const struct ncref_join_input *input,
                      const struct ncref_group *from, struct ncref_group *to)
{
    bool adds_dim = !input->dim && input->step_count > 0;
    if (adds_dim && !in->catalog->dim && strcmp(to->path, in->inputs->dim_path) == 0)
        NCREF_TRY(ncref_dataset_add_dim(in->result, to, in->axis->name, in->axis->length,
                                        !in->inputs->nesting.is_fixed, &in->catalog->dim, in->err));
    for (size_t i = 0; i < from->dims.count; i++) {
        const struct ncref_dim *dim = from->dims.entries[i].value;
        if (ncref_map_get(&to->dims, dim->name) || ncref_inputs_leave_dim(in->inputs, input, dim))
            continue;
        struct ncref_dim *added;
        NCREF_TRY(ncref_dataset_add_dim(in->result, to, dim->name,
                                        dim == input->dim ? in->axis->length : dim->length,
                                        dim->is_unlimited, &added, in->err));
        if (dim == input->dim)
            in->catalog->dim = added;
    }
    return NC_NOERR;
}

static int merge_group(struct merger *in, const struct ncref_join_input *input,
                       const struct ncref_group *from)
{
    struct ncref_group *parent = from->parent ? in->groups[from->parent->id] : NULL;
    struct ncref_group *to =
        parent ? ncref_map_get(&parent->groups, from->name) : in->result->groups[0];
    if (!to)
        NCREF_TRY(ncref_dataset_add_group(in->result, parent, from->name, &to, in->err));
    in->groups[from->id] = to;
    NCREF_TRY(merge_attrs(in, from, to));
    return merge_dims(in, input, from, to);
}

/* The first input that has such a dimension, and so gave the result its length. */
static const struct ncref_join_input *first_with(const struct ncref_axis *axis,
                                                 const struct ncref_dim *dim)
{
    for (size_t i = 0;; i++) {
        const struct ncref_join_input *input = axis->ordered[i]->input;
        if (ncref_dim_in(input->dataset, dim))
            return input;
    }
}

/* Whether all that the input has along the dimension of this name is the letters of texts. */
static bool is_text_width(const struct ncref_join_input *input, const char *name)
{
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        const struct ncref_var *var = input->vars[i].var;
        for (int axis = 0; axis < var->rank - (var->type == NC_CHAR); axis++)
            if (!input->vars[i].is_dropped && strcmp(var->dims[axis]->name, name) == 0)
                return false;
    }
    return true;
}

/* The dimensions that an input's variable has in the result. */
static int map_dims(const struct merger *in, const struct ncref_input_var *from,
                    struct ncref_dim **dims)
{
    for (int axis = 0, own = 0; axis < from->var->rank + from->adds_axis; axis++) {
        if (axis == from->axis) {
            dims[axis] = in->catalog->dim;
            own += !from->adds_axis;
            continue;
        }
        const struct ncref_dim *dim = from->var->dims[own++];
        dims[axis] = ncref_map_get(&in->groups[dim->group->id]->dims, dim->name);
        if (dims[axis]->length == dim->length)
            continue;
        if (is_text_width(from->input, dim->name) &&
            is_text_width(first_with(in->axis, dim), dim->name)) {
            dims[axis]->length = ncref_max(dims[axis]->length, dim->length);
            continue;
        }
        struct ncref_growth_advice advice = {"; to join along it, name it with --join"};
        if (!from->input->dim && from->input->step_count > 0)
            snprintf(advice.text, sizeof advice.text,
                     "; each %s needs the same, so add the missing files or leave that one out",
                     in->axis->name);
        else if (in->axis->name)
            advice = ncref_advise_growth(from->input, dim);
        return NCREF_FAIL(in->err, NCREF_ECLASH,
                          "the grids differ: dimension %s has %" PRIu64 " points in %s and %" PRIu64
                          " in %s%s",
                          dim->name, dims[axis]->length, first_with(in->axis, dim)->name,
                          dim->length, from->input->name, advice.text);
    }
    return NC_NOERR;
}

static bool has_small_steps(const struct ncref_joined_var *joined, nc_type type)
{
    if (joined->axis < 0 || joined->rank > 2)
        return false;
    uint64_t width = joined->rank == 2 ? joined->dims[1 - joined->axis]->length : 1;
    return width <= SMALL_STEP_BYTES / ncref_type_size(type);
}

/* xarray names the last dimension of a text after its width. The result has the wider. */
static void choose_width(struct ncref_joined_var *joined, const struct ncref_input_var *from,
                         struct ncref_dim **dims)
{
    int last = joined->rank - 1;
    if (last < 0 || !dims[last] || dims[last] == joined->dims[last] || last == from->axis ||
        last == joined->axis || !is_text_width(from->input, dims[last]->name) ||
        !is_text_width(joined->inputs[0]->input, joined->dims[last]->name))
        return;
    joined->dims[last] = dims[last] =
        dims[last]->length > joined->dims[last]->length ? dims[last] : joined->dims[last];
}

static int add_to(struct merger *in, struct ncref_joined_var *joined,
                  const struct ncref_input_var *from)
{
    struct ncref_dim *dims[NCREF_MAX_RANK] = {0};
    NCREF_TRY(map_dims(in, from, dims));
    if (from->rules.is_withdrawn) { /* it still keeps its place among the variables */
        joined->withdrawn = from;
        return NC_NOERR;
    }
    if (joined->count > 0)
        choose_width(joined, from, dims);
    if (joined->count == 0) {
        joined->path = from->path;
        joined->name = from->path + 1;
        joined->group = in->groups[from->var->group->id];
        joined->axis = from->axis;
        joined->rank = from->var->rank + from->adds_axis;
        memcpy(joined->dims, dims, sizeof dims);
        joined->has_small_steps = has_small_steps(joined, from->var->type);
    } else if (memcmp(joined->dims, dims, sizeof dims) != 0) {
        return NCREF_FAIL(in->err, NCREF_ECLASH,
                          "the grids differ: %s has other dimensions in %s than in %s",
                          joined->name, from->input->name, joined->inputs[0]->input->name);
    }
    joined->may_follow =
        from->may_follow && !joined->withdrawn && (joined->count == 0 || joined->may_follow);
    joined->inputs[joined->count++] = from;
    return NC_NOERR;
}

static int add_var(struct merger *in, const struct ncref_input_var *from)
{
    struct ncref_joined_var *joined =
        ncref_map_obtain(&in->catalog->vars, from->path, strlen(from->path), sizeof *joined);
    if (!joined || !NCREF_RESERVE(joined->inputs, joined->capacity, joined->count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    int status = joined->is_refused ? NC_NOERR : add_to(in, joined, from);
    joined->is_refused |= status != NC_NOERR;
    return ncref_obstacles_add(in->axis->obstacles, status, in->err);
}

static int add_input(struct merger *in, const struct ncref_join_input *input)
{
    const struct ncref_dataset *dataset = input->dataset;
    free(in->groups);
    in->groups = calloc(dataset->group_count, sizeof(struct ncref_group *));
    if (!in->groups)
        return NCREF_FAIL_MEMORY(in->err);
    for (size_t i = 0; i < dataset->group_count; i++)
        NCREF_TRY(merge_group(in, input, dataset->groups[i]));
    for (size_t i = 0; i < dataset->var_count; i++)
        if (!input->vars[i].is_dropped)
            NCREF_TRY(add_var(in, &input->vars[i]));
    return NC_NOERR;
}

int ncref_catalog_build(const struct ncref_join_inputs *inputs, const struct ncref_axis *axis,
                        struct ncref_dataset *result, struct ncref_catalog *catalog,
                        struct ncref_error *err)
{
    struct merger in = {inputs, axis, result, catalog, .err = err};
    int status = NC_NOERR;
    for (size_t i = 0; i < axis->count && status == NC_NOERR; i++)
        status = add_input(&in, axis->ordered[i]->input);
    free(in.groups);
    return status;
}

static void free_joined(void *joined)
{
    if (joined)
        free(((struct ncref_joined_var *)joined)->inputs);
    free(joined);
}

void ncref_catalog_reset(struct ncref_catalog *catalog)
{
    ncref_map_reset(&catalog->vars, free_joined);
    ncref_map_reset(&catalog->differing_attrs, NULL);
}

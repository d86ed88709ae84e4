/* The joined dimension, and what each variable has to do with it. */
#include "join/inputs/inputs.h"

#include "model/calendar.h"
#include "model/coordinates.h"
#include "model/names.h"
#include "model/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_STEPS 100000000 /* planning takes up to 100 bytes for each */

static int place_labels(struct ncref_join_inputs *inputs, struct ncref_error *err)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const char *label = inputs->nesting.labels[i];
        struct ncref_map_entry *entry = ncref_map_add(&inputs->labels, label, strlen(label));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        inputs->items[i].rules.start = (size_t)(entry - inputs->labels.entries);
    }
    return NC_NOERR;
}

static bool is_unlimited(const struct ncref_dim *dim)
{
    return dim->is_unlimited;
}

/* Of the dimensions that qualify, the one that leads the most variables. */
static const struct ncref_dim *best_dim(const struct ncref_dataset *dataset,
                                        bool (*qualifies)(const struct ncref_dim *), size_t *leads)
{
    for (size_t i = 0; i < dataset->var_count; i++)
        if (dataset->vars[i]->rank > 0)
            leads[dataset->vars[i]->dims[0]->id]++;
    const struct ncref_dim *best = NULL;
    for (size_t i = 0; i < dataset->dim_count; i++)
        if ((!best || leads[i] > leads[best->id]) && qualifies(dataset->dims[i]))
            best = dataset->dims[i];
    return best;
}

static int find_first(struct ncref_join_inputs *inputs, bool (*qualifies)(const struct ncref_dim *),
                      struct ncref_error *err)
{
    for (size_t i = 0; i < inputs->count && !inputs->dim_name; i++) {
        const struct ncref_dataset *dataset = inputs->items[i].dataset;
        size_t *leads = calloc(dataset->dim_count + 1, sizeof *leads);
        if (!leads)
            return NCREF_FAIL_MEMORY(err);
        const struct ncref_dim *dim = best_dim(dataset, qualifies, leads);
        free(leads);
        if (!dim)
            continue;
        inputs->dim_path = dim->group->path;
        inputs->dim_name = strdup(dim->name);
        if (!inputs->dim_name)
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

static const struct ncref_var *scalar_named(const struct ncref_group *group, const char *name)
{
    const struct ncref_var *var = ncref_map_get(&group->vars, name);
    return var && var->rank == 0 ? var : NULL;
}

/* The first group of any input with a dimension or a scalar of that name. */
static const char *find_group(const struct ncref_join_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const struct ncref_dataset *dataset = inputs->items[i].dataset;
        for (size_t g = 0; g < dataset->group_count; g++)
            if (ncref_map_get(&dataset->groups[g]->dims, inputs->dim_name) ||
                scalar_named(dataset->groups[g], inputs->dim_name))
                return dataset->groups[g]->path;
    }
    return NULL;
}

static int find_dim(struct ncref_join_inputs *inputs, const char *along, struct ncref_error *err)
{
    if (!along) {
        NCREF_TRY(find_first(inputs, is_unlimited, err));
        return find_first(inputs, ncref_dim_is_time,
                          err); /* xarray writes time as a fixed dimension */
    }
    inputs->dim_name = strdup(along);
    if (!inputs->dim_name)
        return NCREF_FAIL_MEMORY(err);
    if (inputs->nesting.labels) {
        inputs->dim_path = "/";
        return place_labels(inputs, err);
    }
    const struct ncref_dim *own = inputs->nesting.own ? inputs->nesting.own->value : NULL;
    inputs->dim_path = own ? own->group->path : find_group(inputs);
    if (inputs->dim_path)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "no source has a dimension \"%s\": to add it, use --join %s=LABEL,...", along,
                      along);
}

static bool lies_in(const struct ncref_group *group, const struct ncref_group *ancestor)
{
    while (group && group != ancestor)
        group = group->parent;
    return group != NULL;
}

static int find_axis(const struct ncref_join_inputs *inputs, struct ncref_input_var *from,
                     struct ncref_error *err)
{
    const struct ncref_var *var = from->var;
    for (int axis = 0; axis < var->rank; axis++) {
        if (var->dims[axis] != from->input->dim)
            continue;
        if (from->axis >= 0)
            return NCREF_FAIL(err, NCREF_ECLASH,
                              "%s: %s has the dimension %s twice: join along another, or leave it "
                              "out with --drop",
                              from->input->name, var->name, inputs->dim_name);
        from->axis = axis;
    }
    return NC_NOERR;
}

/* A new dimension goes behind a leading record dimension, which NCO and CDO want first. */
static void give_axis(const struct ncref_join_inputs *inputs, struct ncref_input_var *from)
{
    const struct ncref_var *var = from->var;
    from->adds_axis = true;
    from->axis = inputs->nesting.is_fixed && !from->input->dim && var->rank > 0 &&
                 var->dims[0]->is_unlimited;
}

static int add_axis(const struct ncref_join_inputs *inputs, struct ncref_input_var *from,
                    const struct ncref_var *scalar, struct ncref_error *err)
{
    const struct ncref_var *var = from->var;
    bool varies = !from->is_auxiliary;
    bool is_scalar = scalar && var->index == scalar->index;
    if (scalar && inputs->labels.count == 0)
        varies |= is_scalar || from->bounded == scalar ||
                  (var->rank == 0 && ncref_units_are_time(ncref_input_var_text(from, "units")));
    else
        from->is_dropped |= is_scalar; /* the labels take its place */
    if (!varies || ncref_names_list(inputs->nesting.later, var->group->path, var->name))
        return NC_NOERR;
    if (var->rank == NCREF_MAX_RANK)
        return NCREF_FAIL(err, NC_EMAXDIMS, "%s: %s has no room for another dimension",
                          from->input->name, var->name);
    give_axis(inputs, from);
    return NC_NOERR;
}

/* Scalars, auxiliary coordinates and their bounds may differ by file. A grid's own may not. */
static bool may_follow(const struct ncref_input_var *from)
{
    const struct ncref_var *var = from->var;
    if (from->axis >= 0 || from->is_dropped || from->is_grid_mapping || var->rank == NCREF_MAX_RANK)
        return false;
    const struct ncref_input_var *vars = from->input->vars;
    var = from->bounded ? from->bounded : var;
    const struct ncref_var *described = vars[var->index].described;
    return var->rank == 0 || (described && vars[described->index].axis >= 0 &&
                              strcmp(var->name, var->dims[0]->name) != 0);
}

void ncref_inputs_follow(const struct ncref_join_inputs *inputs, const struct ncref_input_var *from)
{
    struct ncref_join_input *input = &inputs->items[from->input->position];
    const struct ncref_var *var = from->bounded ? from->bounded : from->var;
    for (struct ncref_input_var *each = input->vars; each < input->vars + input->dataset->var_count;
         each++) {
        if (!each->may_follow || (each->var != var && each->bounded != var))
            continue;
        each->may_follow = false;
        each->follows = true;
        input->names_hash += ncref_hash_text(each->path);
        give_axis(inputs, each);
    }
}

/* A set in which a variable has followed its files may be joined with more such files. */
static int follow_sets(const struct ncref_join_inputs *inputs, struct ncref_error *err)
{
    struct ncref_map along = {0}; /* the paths of variables that some input has along the axis */
    int status = NC_NOERR;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < inputs->count; i++) {
            for (size_t v = 0; v < inputs->items[i].dataset->var_count && status == NC_NOERR; v++) {
                const struct ncref_input_var *from = &inputs->items[i].vars[v];
                if (pass == 0 && from->axis >= 0 && !from->adds_axis)
                    status = ncref_map_put(&along, from->path, from, err);
                else if (pass == 1 && from->may_follow && ncref_map_get(&along, from->path))
                    ncref_inputs_follow(inputs, from);
            }
        }
    }
    ncref_map_reset(&along, NULL);
    return status;
}

struct ncref_growth_advice ncref_advise_growth(const struct ncref_join_input *input,
                                               const struct ncref_dim *dim)
{
    struct ncref_growth_advice advice = {""};
    for (size_t i = 0; i < input->dataset->var_count; i++)
        for (int axis = 0; input->vars[i].axis >= 0 && axis < input->vars[i].var->rank; axis++)
            if (input->vars[i].var->dims[axis] == dim)
                return advice;
    if (input->dim)
        snprintf(advice.text, sizeof advice.text,
                 "; if %s grows from file to file too, use --join %s,%s", dim->name,
                 input->dim->name, dim->name);
    return advice;
}

const struct ncref_map_entry *ncref_growing_entry(const struct ncref_map *growing,
                                                  const struct ncref_dim *dim)
{
    for (size_t i = 0; growing && i < growing->count; i++)
        if (ncref_dim_in(dim->group->dataset, growing->entries[i].value) == dim)
            return &growing->entries[i];
    return NULL;
}

bool ncref_inputs_leave_dim(const struct ncref_join_inputs *inputs,
                            const struct ncref_join_input *input, const struct ncref_dim *dim)
{
    const struct ncref_map_entry *entry = ncref_growing_entry(inputs->nesting.growing, dim);
    return entry && entry != inputs->nesting.own && !input->is_carried;
}

/* A variable goes with the growing dimension that it has, else with that of the nearest group that
 * has one, else with the main one. The joins along the others leave it out. */
static int leave_to_others(const struct ncref_nesting *nesting, struct ncref_input_var *from,
                           struct ncref_error *err)
{
    const struct ncref_map *growing = nesting->growing;
    const struct ncref_var *var = from->var;
    const struct ncref_map_entry *owner = NULL;
    for (int axis = 0; axis < var->rank; axis++) {
        const struct ncref_map_entry *entry = ncref_growing_entry(growing, var->dims[axis]);
        if (entry && owner && entry != owner)
            return NCREF_FAIL(err, NCREF_ECLASH,
                              "%s: %s has both %s and %s, which grow from file to file: leave it "
                              "out with --drop %s",
                              from->input->name, from->path + 1, owner->key, entry->key,
                              from->path + 1);
        owner = entry ? entry : owner;
    }
    for (const struct ncref_group *group = var->group; group && !owner; group = group->parent)
        for (size_t i = 0; i < growing->count && !owner; i++)
            if (strcmp(((struct ncref_dim *)growing->entries[i].value)->group->path, group->path) ==
                0)
                owner = &growing->entries[i];
    from->is_dropped = (owner ? owner : growing->entries) != nesting->own;
    return NC_NOERR;
}

/* Where a ragged array's instances grow too, each input's indexes move up by those before it. */
static int shift_indexes(const struct ncref_join_inputs *inputs, struct ncref_input_var *from,
                         struct ncref_error *err)
{
    const char *name = ncref_attrs_text(&from->var->attrs, "instance_dimension");
    const struct ncref_dim *dim = name ? ncref_group_find_dim(from->var->group, name) : NULL;
    if (!dim || !ncref_growing_entry(inputs->nesting.growing, dim))
        return NC_NOERR;
    if (!ncref_type_is_number(from->var->type))
        return NCREF_FAIL(err, NCREF_ECLASH, "%s: %s has an instance_dimension, but no numbers",
                          from->input->name, from->path + 1);
    from->indexed = dim;
    for (const struct ncref_join_input *input = inputs->items; input < from->input; input++) {
        const struct ncref_dim *earlier = ncref_dim_in(input->dataset, dim);
        from->index_shift += earlier ? earlier->length : 0;
    }
    return NC_NOERR;
}

static int take_own_vars(const struct ncref_join_inputs *inputs, struct ncref_join_input *input,
                         struct ncref_error *err)
{
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        if (!input->vars[i].is_dropped)
            NCREF_TRY(leave_to_others(&inputs->nesting, &input->vars[i], err));
        if (!input->vars[i].is_dropped)
            NCREF_TRY(shift_indexes(inputs, &input->vars[i], err));
    }
    return NC_NOERR;
}

static const struct ncref_input_var *find_key(const struct ncref_join_inputs *inputs,
                                              const struct ncref_join_input *input,
                                              const struct ncref_group *group)
{
    const struct ncref_var *var = ncref_map_get(&group->vars, inputs->dim_name);
    const struct ncref_input_var *key = var ? &input->vars[var->index] : NULL;
    if (var && key->axis == 0 && var->rank == !key->adds_axis && ncref_type_is_number(var->type))
        return key;
    var = ncref_map_get(&group->vars, "Times");
    key = var ? &input->vars[var->index] : NULL;
    return var && key->axis == 0 && key->holds_dates ? key : NULL;
}

static int relate_to_dim(const struct ncref_join_inputs *inputs, struct ncref_join_input *input,
                         struct ncref_error *err)
{
    const struct ncref_group *group = ncref_dataset_find_group(input->dataset, inputs->dim_path);
    if (!group)
        return NC_NOERR;
    input->dim = ncref_map_get(&group->dims, inputs->dim_name);
    const struct ncref_var *scalar = scalar_named(group, inputs->dim_name);
    if (!input->dim && !scalar && inputs->labels.count == 0)
        return NC_NOERR;
    input->step_count = input->dim ? input->dim->length : 1;
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        struct ncref_input_var *from = &input->vars[i];
        const struct ncref_var *var = from->var;
        if (from->is_dropped || !lies_in(var->group, group))
            continue;
        NCREF_TRY(input->dim ? find_axis(inputs, from, err) : add_axis(inputs, from, scalar, err));
        if (from->axis >= 0)
            input->names_hash += ncref_hash_text(from->path);
    }
    for (size_t i = 0; i < input->dataset->var_count; i++)
        input->vars[i].may_follow =
            lies_in(input->vars[i].var->group, group) && may_follow(&input->vars[i]);
    if (inputs->labels.count == 0 && !inputs->nesting.is_counted)
        input->key = find_key(inputs, input, group);
    return NC_NOERR;
}

int ncref_inputs_find_dimension(struct ncref_join_inputs *inputs,
                                const struct ncref_join_options *options, struct ncref_error *err)
{
    if (inputs->count > 1 || options->along || options->overlap != NCREF_OVERLAP_REFUSE)
        NCREF_TRY(find_dim(inputs, options->along, err));
    for (size_t i = 0; inputs->dim_name && i < inputs->count; i++) {
        struct ncref_join_input *input = &inputs->items[i];
        if (inputs->nesting.growing && !input->is_carried)
            NCREF_TRY(take_own_vars(inputs, input, err));
        NCREF_TRY(relate_to_dim(inputs, input, err));
        if (input->step_count > MOST_STEPS - inputs->step_count)
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "%s: %s has more than %d steps, which is the most that a join takes",
                              input->name, inputs->dim_name, MOST_STEPS);
        input->steps_before = inputs->step_count;
        inputs->step_count += input->step_count;
    }
    return follow_sets(inputs, err);
}

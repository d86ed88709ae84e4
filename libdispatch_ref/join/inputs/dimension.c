/* The joined dimension, and what each variable has to do with it. */
#include "join/inputs/inputs.h"

#include "model/calendar.h"
#include "model/coordinates.h"
#include "model/names.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STEPS 100000000 /* planning takes up to 100 bytes for each */

static int read_labels(struct ncref_join_inputs *inputs, const char *text, struct ncref_error *err)
{
    size_t count = 0;
    for (bool more = true; more; count++) {
        size_t size = strcspn(text, ",");
        const char *start = text + strspn(text, " ");
        const char *end = text + size;
        while (end > start && end[-1] == ' ')
            end--;
        if (end <= start)
            return NCREF_FAIL(err, NCREF_EUSAGE, "--join has an empty label");
        struct ncref_map_entry *entry =
            ncref_map_add(&inputs->labels, start, (size_t)(end - start));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        if (count < inputs->count)
            inputs->items[count].rules.start = (size_t)(entry - inputs->labels.entries);
        more = text[size] == ',';
        text += size + more;
    }
    if (count != inputs->count)
        return NCREF_FAIL(
            err, NCREF_EUSAGE,
            "--join has %zu labels for %zu sources: give one for each, and first join "
            "a member of several files into a set of its own",
            count, inputs->count);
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

/* The first group of any input with a dimension of that name or, if it may, a scalar. */
static const char *find_group(const struct ncref_join_inputs *inputs, bool accepts_scalar)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const struct ncref_dataset *dataset = inputs->items[i].dataset;
        for (size_t g = 0; g < dataset->group_count; g++)
            if (ncref_map_get(&dataset->groups[g]->dims, inputs->dim_name) ||
                (accepts_scalar && scalar_named(dataset->groups[g], inputs->dim_name)))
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
    size_t size = strcspn(along, "=");
    inputs->dim_name = strndup(along, size);
    if (!inputs->dim_name)
        return NCREF_FAIL_MEMORY(err);
    bool has_labels = along[size] == '=';
    inputs->dim_path = find_group(inputs, !has_labels);
    if (!has_labels && !inputs->dim_path)
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "no source has a dimension \"%s\": to add it, use --join %s=LABEL,...",
                          along, along);
    if (!has_labels)
        return NC_NOERR;
    if (inputs->dim_path)
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "the sources have a dimension \"%s\" already, so it takes no labels",
                          inputs->dim_name);
    if (strcmp(ncref_name_legal(inputs->dim_name).text, inputs->dim_name) != 0)
        return NCREF_FAIL(err, NCREF_EUSAGE, "\"%s\" cannot name a dimension", inputs->dim_name);
    inputs->dim_path = "/";
    return read_labels(inputs, along + size + 1, err);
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
                              "%s: %s has the dimension %s twice: leave it out with --drop",
                              from->input->name, var->name, inputs->dim_name);
        from->axis = axis;
    }
    return NC_NOERR;
}

/* A new dimension goes behind a leading record dimension, which NCO and CDO want first. */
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
    if (!varies)
        return NC_NOERR;
    if (var->rank == NCREF_MAX_RANK)
        return NCREF_FAIL(err, NC_EMAXDIMS, "%s: %s has no room for another dimension",
                          from->input->name, var->name);
    from->adds_axis = true;
    from->axis = inputs->labels.count > 0 && var->rank > 0 && var->dims[0]->is_unlimited;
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
    input->key = inputs->labels.count == 0 ? find_key(inputs, input, group) : NULL;
    return NC_NOERR;
}

int ncref_inputs_find_dimension(struct ncref_join_inputs *inputs,
                                const struct ncref_join_options *options, struct ncref_error *err)
{
    if (inputs->count > 1 || options->along || options->overlap != NCREF_OVERLAP_REFUSE)
        NCREF_TRY(find_dim(inputs, options->along, err));
    for (size_t i = 0; inputs->dim_name && i < inputs->count; i++) {
        struct ncref_join_input *input = &inputs->items[i];
        NCREF_TRY(relate_to_dim(inputs, input, err));
        if (input->step_count > MOST_STEPS - inputs->step_count)
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "%s: %s has more than %d steps, which is the most that a join takes",
                              input->name, inputs->dim_name, MOST_STEPS);
        input->steps_before = inputs->step_count;
        inputs->step_count += input->step_count;
    }
    return NC_NOERR;
}

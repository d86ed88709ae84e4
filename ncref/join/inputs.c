/* The joined dimension, and what each input's variables have to do with it. */
#include "join/plan.h"

#include "model/coordinates.h"
#include "model/names.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

static struct ncref_holding *holding_of(const struct ncref_input_set *input,
                                        const struct ncref_var *var)
{
    return var ? &input->holdings[var->index] : NULL;
}

/* Marks the variables that an attribute such as `coordinates` or `formula_terms` names. */
static void mark_named(struct ncref_input_set *input, const struct ncref_var *var,
                       const char *attribute, bool names_bounds)
{
    const char *text = ncref_attrs_text(&var->attrs, attribute);
    while (text && *(text += strspn(text, " "))) {
        size_t size = strcspn(text, " ");
        const struct ncref_map_entry *entry = NULL;
        for (const struct ncref_group *group = var->group; group && !entry; group = group->parent)
            entry = ncref_map_find(&group->vars, text, size);
        struct ncref_holding *named = entry ? holding_of(input, entry->value) : NULL;
        if (named && named->var != var) {
            named->is_auxiliary = true;
            named->bounded = names_bounds ? var : named->bounded;
        }
        text += size;
    }
}

static bool is_wrf_times(const struct ncref_var *var)
{
    return strcmp(var->name, "Times") == 0 &&
           (var->type == NC_CHAR ? var->rank == 2 : var->type == NC_STRING && var->rank == 1);
}

static int list_holdings(struct ncref_plan *plan, struct ncref_input_set *input)
{
    const struct ncref_dataset *dataset = input->dataset;
    input->holdings = calloc(dataset->var_count + 1, sizeof *input->holdings);
    if (!input->holdings)
        return NCREF_FAIL_MEMORY(plan->err);
    struct ncref_map small = {0};
    int status = ncref_coordinates_find(dataset, &small, plan->err);
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        input->holdings[i] = (struct ncref_holding){
            .input = input,
            .var = var,
            .is_dropped = ncref_names_list(plan->options->drop, var->group->path, var->name),
            .is_auxiliary = ncref_var_is_coordinate(var) || is_wrf_times(var),
            .is_small_coordinate = ncref_coordinates_have(&small, var),
            .axis = -1,
            .rebase = NCREF_SAME_UNITS};
    }
    ncref_map_reset(&small, NULL);
    for (size_t i = 0; i < dataset->var_count; i++) {
        mark_named(input, dataset->vars[i], "bounds", true);
        mark_named(input, dataset->vars[i], "climatology", true);
        mark_named(input, dataset->vars[i], "coordinates", false);
        mark_named(input, dataset->vars[i], "grid_mapping", false);
    }
    return status;
}

static int read_labels(struct ncref_plan *plan, const char *text)
{
    size_t count = 0;
    for (bool more = true; more; count++) {
        size_t size = strcspn(text, ",");
        const char *start = text + strspn(text, " ");
        const char *end = text + size;
        while (end > start && end[-1] == ' ')
            end--;
        if (end <= start)
            return NCREF_FAIL(plan->err, NCREF_EUSAGE, "--join has an empty label");
        struct ncref_map_entry *entry = ncref_map_add(&plan->labels, start, (size_t)(end - start));
        if (!entry)
            return NCREF_FAIL_MEMORY(plan->err);
        if (count < plan->input_count)
            plan->inputs[count].label = (size_t)(entry - plan->labels.entries);
        more = text[size] == ',';
        text += size + more;
    }
    if (count != plan->input_count)
        return NCREF_FAIL(
            plan->err, NCREF_EUSAGE,
            "--join has %zu labels for %zu sources: give one for each, and first join "
            "a member of several files into a set of its own",
            count, plan->input_count);
    return NC_NOERR;
}

/* Of several unlimited dimensions, the one that leads the most variables. */
static const struct ncref_dim *record_dim(const struct ncref_dataset *dataset, size_t *leads)
{
    const struct ncref_dim *best = NULL;
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        const struct ncref_dim *dim = var->rank > 0 ? var->dims[0] : NULL;
        if (dim && dim->is_unlimited &&
            (++leads[dim->id], !best || leads[dim->id] > leads[best->id]))
            best = dim;
    }
    for (size_t i = 0; i < dataset->dim_count && !best; i++)
        best = dataset->dims[i]->is_unlimited ? dataset->dims[i] : NULL;
    return best;
}

static int find_record_dim(struct ncref_plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++) {
        const struct ncref_dataset *dataset = plan->inputs[i].dataset;
        size_t *leads = calloc(dataset->dim_count + 1, sizeof *leads);
        if (!leads)
            return NCREF_FAIL_MEMORY(plan->err);
        const struct ncref_dim *dim = record_dim(dataset, leads);
        free(leads);
        if (dim) {
            plan->dim_path = dim->group->path;
            plan->dim_name = strdup(dim->name);
            return plan->dim_name ? NC_NOERR : NCREF_FAIL_MEMORY(plan->err);
        }
    }
    return NC_NOERR;
}

static const struct ncref_var *scalar_named(const struct ncref_group *group, const char *name)
{
    const struct ncref_var *var = ncref_map_get(&group->vars, name);
    return var && var->rank == 0 ? var : NULL;
}

/* The first group of any input with a dimension of that name or, if it may, a scalar. */
static const char *find_group(const struct ncref_plan *plan, bool accepts_scalar)
{
    for (size_t i = 0; i < plan->input_count; i++) {
        const struct ncref_dataset *dataset = plan->inputs[i].dataset;
        for (size_t g = 0; g < dataset->group_count; g++)
            if (ncref_map_get(&dataset->groups[g]->dims, plan->dim_name) ||
                (accepts_scalar && scalar_named(dataset->groups[g], plan->dim_name)))
                return dataset->groups[g]->path;
    }
    return NULL;
}

static int find_dim(struct ncref_plan *plan)
{
    const char *along = plan->options->along;
    if (!along)
        return plan->input_count > 1 ? find_record_dim(plan) : NC_NOERR;
    size_t size = strcspn(along, "=");
    plan->dim_name = strndup(along, size);
    if (!plan->dim_name)
        return NCREF_FAIL_MEMORY(plan->err);
    bool has_labels = along[size] == '=';
    plan->dim_path = find_group(plan, !has_labels);
    if (!has_labels && !plan->dim_path)
        return NCREF_FAIL(plan->err, NCREF_ECLASH,
                          "no source has a dimension \"%s\": to add it, use --join %s=LABEL,...",
                          along, along);
    if (!has_labels)
        return NC_NOERR;
    if (plan->dim_path)
        return NCREF_FAIL(plan->err, NCREF_EUSAGE,
                          "the sources have a dimension \"%s\" already, so it takes no labels",
                          plan->dim_name);
    if (strcmp(ncref_name_legal(plan->dim_name).text, plan->dim_name) != 0)
        return NCREF_FAIL(plan->err, NCREF_EUSAGE, "\"%s\" cannot name a dimension",
                          plan->dim_name);
    plan->dim_path = "/";
    return read_labels(plan, along + size + 1);
}

static bool lies_in(const struct ncref_group *group, const struct ncref_group *ancestor)
{
    while (group && group != ancestor)
        group = group->parent;
    return group != NULL;
}

static int find_axis(struct ncref_plan *plan, struct ncref_holding *holding)
{
    const struct ncref_var *var = holding->var;
    for (int axis = 0; axis < var->rank; axis++) {
        if (var->dims[axis] != holding->input->dim)
            continue;
        if (holding->axis >= 0)
            return NCREF_FAIL(plan->err, NCREF_ECLASH,
                              "%s: %s has the dimension %s twice: leave it out with --drop",
                              holding->input->name, var->name, plan->dim_name);
        holding->axis = axis;
    }
    return NC_NOERR;
}

/* A new dimension goes behind a leading record dimension, which NCO and CDO want first. */
static int add_axis(struct ncref_plan *plan, struct ncref_holding *holding,
                    const struct ncref_var *scalar)
{
    const struct ncref_var *var = holding->var;
    bool varies = !holding->is_auxiliary;
    if (scalar && plan->labels.count == 0)
        varies |= var == scalar || holding->bounded == scalar ||
                  (var->rank == 0 && ncref_units_are_time(ncref_holding_text(holding, "units")));
    else
        holding->is_dropped |= var == scalar; /* the labels take its place */
    if (!varies)
        return NC_NOERR;
    if (var->rank == NCREF_MAX_RANK)
        return NCREF_FAIL(plan->err, NC_EMAXDIMS, "%s: %s has no room for another dimension",
                          holding->input->name, var->name);
    holding->adds_axis = true;
    holding->axis = plan->labels.count > 0 && var->rank > 0 && var->dims[0]->is_unlimited;
    return NC_NOERR;
}

static const struct ncref_holding *find_key(const struct ncref_plan *plan,
                                            const struct ncref_input_set *input,
                                            const struct ncref_group *group)
{
    const struct ncref_holding *key =
        holding_of(input, ncref_map_get(&group->vars, plan->dim_name));
    if (key && key->axis == 0 && key->var->rank == !key->adds_axis &&
        ncref_type_is_number(key->var->type))
        return key;
    key = holding_of(input, ncref_map_get(&group->vars, "Times"));
    return key && key->axis == 0 && is_wrf_times(key->var) ? key : NULL;
}

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3;
    return (hash ^ '/') * 0x100000001B3;
}

static int relate_to_dim(struct ncref_plan *plan, struct ncref_input_set *input)
{
    const struct ncref_group *group = ncref_dataset_find_group(input->dataset, plan->dim_path);
    if (!group)
        return NC_NOERR;
    input->dim = ncref_map_get(&group->dims, plan->dim_name);
    const struct ncref_var *scalar = scalar_named(group, plan->dim_name);
    if (!input->dim && !scalar && plan->labels.count == 0)
        return NC_NOERR;
    input->step_count = input->dim ? input->dim->length : 1;
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        struct ncref_holding *holding = &input->holdings[i];
        const struct ncref_var *var = holding->var;
        if (holding->is_dropped || !lies_in(var->group, group))
            continue;
        NCREF_TRY(input->dim ? find_axis(plan, holding) : add_axis(plan, holding, scalar));
        if (holding->axis >= 0)
            input->family += hash_text(hash_text(0xCBF29CE484222325, var->group->path), var->name);
    }
    input->key = plan->labels.count == 0 ? find_key(plan, input, group) : NULL;
    return NC_NOERR;
}

int ncref_plan_inputs(struct ncref_plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++)
        NCREF_TRY(list_holdings(plan, &plan->inputs[i]));
    NCREF_TRY(find_dim(plan));
    for (size_t i = 0; plan->dim_name && i < plan->input_count; i++)
        NCREF_TRY(relate_to_dim(plan, &plan->inputs[i]));
    return NC_NOERR;
}

/* The joined dimension, and what each input's variables have to do with it. */
#include "join/plan.h"

#include "model/coordinates.h"
#include "model/names.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STEPS 100000000 /* planning takes up to 100 bytes for each */
#define BLANKS " \t\r\n"

static void *member_named(const struct ncref_map *members, const char *name, size_t size)
{
    const struct ncref_map_entry *entry = ncref_map_find(members, name, size);
    return entry ? entry->value : NULL;
}

/* CF names a variable by an absolute or a relative path, or else means the nearest above. */
static const struct ncref_var *var_named(const struct ncref_group *group, const char *name,
                                         size_t size)
{
    const char *end = name + size;
    const struct ncref_var *var = NULL;
    if (!memchr(name, '/', size)) {
        for (; group && !var; group = group->parent)
            var = member_named(&group->vars, name, size);
        return var;
    }
    while (*name == '/' && group->parent)
        group = group->parent;
    for (const char *slash; group && (slash = memchr(name, '/', (size_t)(end - name)));
         name = slash + 1) {
        if (strncmp(name, "../", 3) == 0)
            group = group->parent;
        else if (slash > name && strncmp(name, "./", 2) != 0)
            group = member_named(&group->groups, name, (size_t)(slash - name));
    }
    return group ? member_named(&group->vars, name, (size_t)(end - name)) : NULL;
}

/* CF's attributes that name other variables. */
static const struct naming {
    const char *attribute;
    bool names_bounds;
    int most_rank; /* above it a formula's term is data, as surface pressure is */
} namings[] = {{"bounds", true, NCREF_MAX_RANK},
               {"climatology", true, NCREF_MAX_RANK},
               {"coordinates", false, NCREF_MAX_RANK},
               {"grid_mapping", false, NCREF_MAX_RANK},
               {"cell_measures", false, 2},
               {"formula_terms", false, 2}};

static void mark_named(struct ncref_input_set *input, const struct ncref_var *var,
                       const struct naming *naming)
{
    const char *text = ncref_attrs_text(&var->attrs, naming->attribute);
    bool names_mapping = strcmp(naming->attribute, "grid_mapping") == 0;
    const char *colon = text ? strchr(text, ':') : NULL;
    while (text && *(text += strspn(text, BLANKS))) {
        size_t size = strcspn(text, BLANKS);
        /* In "crs: x y" the word before the colon is a variable too. Elsewhere it is a term. */
        bool has_colon = text[size - 1] == ':' && names_mapping;
        const struct ncref_var *found = var_named(var->group, text, size - has_colon);
        if (found && found != var && found->rank <= naming->most_rank) {
            struct ncref_holding *named = &input->holdings[found->index];
            named->is_auxiliary = true;
            named->bounded = naming->names_bounds ? var : named->bounded;
            named->is_grid_mapping |= names_mapping && (has_colon || !colon);
            if (names_mapping && (!colon || (has_colon && colon == strrchr(colon, ':'))))
                input->holdings[var->index].grid_mapping = found;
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
    for (size_t i = 0; i < dataset->var_count; i++)
        for (size_t n = 0; n < NCREF_COUNT_OF(namings); n++)
            mark_named(input, dataset->vars[i], &namings[n]);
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

static int find_first(struct ncref_plan *plan, bool (*qualifies)(const struct ncref_dim *))
{
    for (size_t i = 0; i < plan->input_count && !plan->dim_name; i++) {
        const struct ncref_dataset *dataset = plan->inputs[i].dataset;
        size_t *leads = calloc(dataset->dim_count + 1, sizeof *leads);
        if (!leads)
            return NCREF_FAIL_MEMORY(plan->err);
        const struct ncref_dim *dim = best_dim(dataset, qualifies, leads);
        free(leads);
        if (!dim)
            continue;
        plan->dim_path = dim->group->path;
        plan->dim_name = strdup(dim->name);
        if (!plan->dim_name)
            return NCREF_FAIL_MEMORY(plan->err);
    }
    return NC_NOERR;
}

/* xarray and others write time as a fixed dimension. */
static int find_record_dim(struct ncref_plan *plan)
{
    NCREF_TRY(find_first(plan, is_unlimited));
    return find_first(plan, ncref_dim_is_time);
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
    bool is_scalar = scalar && var->index == scalar->index;
    if (scalar && plan->labels.count == 0)
        varies |= is_scalar || holding->bounded == scalar ||
                  (var->rank == 0 && ncref_units_are_time(ncref_holding_text(holding, "units")));
    else
        holding->is_dropped |= is_scalar; /* the labels take its place */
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
    const struct ncref_var *var = ncref_map_get(&group->vars, plan->dim_name);
    const struct ncref_holding *key = var ? &input->holdings[var->index] : NULL;
    if (var && key->axis == 0 && var->rank == !key->adds_axis && ncref_type_is_number(var->type))
        return key;
    var = ncref_map_get(&group->vars, "Times");
    key = var ? &input->holdings[var->index] : NULL;
    return var && key->axis == 0 && is_wrf_times(var) ? key : NULL;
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
            input->family +=
                ncref_hash_text(ncref_hash_text(NCREF_HASH_START, var->group->path), var->name);
    }
    input->key = plan->labels.count == 0 ? find_key(plan, input, group) : NULL;
    return NC_NOERR;
}

int ncref_plan_inputs(struct ncref_plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++)
        NCREF_TRY(list_holdings(plan, &plan->inputs[i]));
    NCREF_TRY(find_dim(plan));
    uint64_t steps = 0;
    for (size_t i = 0; plan->dim_name && i < plan->input_count; i++) {
        NCREF_TRY(relate_to_dim(plan, &plan->inputs[i]));
        steps += plan->inputs[i].step_count;
        if (steps > MOST_STEPS)
            return NCREF_FAIL(plan->err, NCREF_EBROKEN,
                              "%s: %s has more than %d steps, which is the most that a join takes",
                              plan->inputs[i].name, plan->dim_name, MOST_STEPS);
    }
    return NC_NOERR;
}

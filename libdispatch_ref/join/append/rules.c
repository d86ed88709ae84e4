/* How the variables of the set, of the changed files and of the new files take part in the join. */
#include "join/append/changes.h"

#include "join/provenance/fixed.h"
#include "model/types.h"

#include <string.h>

struct ncref_input_var *ncref_input_find_var(const struct ncref_join_input *input,
                                             const struct ncref_var *old)
{
    const struct ncref_var *var = ncref_var_in(input->dataset, old);
    return var && !input->vars[var->index].is_dropped ? &input->vars[var->index] : NULL;
}

static bool is_elsewhere(const struct ncref_join_inputs *inputs, const struct ncref_input_var *old)
{
    for (size_t i = 1; i < inputs->count; i++)
        if (ncref_input_find_var(&inputs->items[i], old->var))
            return true;
    return false;
}

/* Inlined values stay to be compared, as long as any file may have them. */
static bool is_outdated_fixed(const struct ncref_changes *changes,
                              const struct ncref_join_inputs *inputs,
                              const struct ncref_input_var *old)
{
    if (old->axis >= 0 || old->is_dropped)
        return false;
    uint8_t state = *changes->states[old->var->index];
    struct ncref_file_id origin = ncref_fixed_origin(old);
    bool has_changed =
        ncref_map_get(&changes->ids, origin.text) || strcmp(origin.text, NCREF_ORIGIN_LOST) == 0;
    if (state == NCREF_STEP_CURRENT) /* a store may refer to files that have not changed */
        return has_changed && ncref_id_is_store(origin.text);
    return state == NCREF_STEP_OUTDATED || (has_changed && !is_elsewhere(inputs, old));
}

bool ncref_changes_lack_fixed_var(const struct ncref_changes *changes,
                                  const struct ncref_join_inputs *inputs)
{
    const struct ncref_join_input *set = inputs->items;
    for (size_t i = 0; i < set->dataset->var_count; i++)
        if (is_outdated_fixed(changes, inputs, &set->vars[i]) &&
            !is_elsewhere(inputs, &set->vars[i]))
            return true;
    return false;
}

/* Whether a step is gone, and not because --prune dropped its file. */
static bool is_replaced(const struct ncref_changes *changes, uint64_t step)
{
    const struct ncref_step_origin *origin = &changes->origins[step];
    return ncref_step_is_gone(origin) && (origin->new_input != 0 || !changes->has_pruned);
}

/* Without a coordinate, a changed file can only take the place of all the steps that are gone. */
static int find_start(const struct ncref_changes *changes, const struct ncref_join_inputs *inputs,
                      struct ncref_join_input *changed, struct ncref_error *err)
{
    const struct ncref_join_input *set = inputs->items;
    uint64_t first = 0;
    while (first < set->step_count && !is_replaced(changes, first))
        first++;
    uint64_t end = first;
    while (end < set->step_count && is_replaced(changes, end))
        end++;
    size_t count = 0;
    for (size_t i = 1; i < inputs->count; i++)
        count += changes->is_changed[i] && inputs->items[i].step_count > 0;
    changed->rules.start = first;
    if (count == 1 && first < end && (end == set->step_count || end - first == changed->step_count))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s has changed, and without a coordinate for %s its place in %s is unclear: "
                      "scan all the files again without --append",
                      changed->name, inputs->dim_name, set->name);
}

/* An earlier join may have added a _FillValue to mark a gap. A file whose packing is otherwise the
 * same gets that attribute too, and checks.c makes sure that none of its values equals it. */
static int lend_fill(struct ncref_changes *changes, const struct ncref_var *old,
                     struct ncref_input_var *from, struct ncref_error *err)
{
    struct ncref_var *var = from->input->dataset->vars[from->var->index];
    const struct ncref_attr *fill = ncref_attrs_find(&old->attrs, "_FillValue");
    struct ncref_packing own;
    struct ncref_packing wanted;
    if (!fill || fill->type != var->type || old->type != var->type ||
        !ncref_type_is_number(var->type) || ncref_attrs_find(&var->attrs, "_FillValue") ||
        ncref_input_var_packing(from, &own, err) != NC_NOERR || own.missing_count > 0 ||
        ncref_packing_read(&old->attrs, old->type, &wanted, err) != NC_NOERR)
        return NC_NOERR;
    union ncref_value value = ncref_var_fill(old);
    bool is_masked = ncref_packing_masks(&own, &value);
    own.missing[own.missing_count++] = wanted.missing[0];
    if (!ncref_packing_equals(&own, &wanted))
        return NC_NOERR;
    from->rules.must_lack_fill = !is_masked;
    changes->has_lent_fill = true;
    return ncref_attrs_put(&var->attrs, "_FillValue", var->type, 1, &value, err);
}

static int set_var_rules(struct ncref_changes *changes, const struct ncref_join_inputs *inputs,
                         struct ncref_input_var *old, struct ncref_error *err)
{
    for (size_t i = 1; i < inputs->count; i++) {
        struct ncref_input_var *from = ncref_input_find_var(&inputs->items[i], old->var);
        if (from && from->axis >= 0)
            NCREF_TRY(lend_fill(changes, old->var, from, err));
    }
    old->rules.is_withdrawn = is_outdated_fixed(changes, inputs, old);
    if (!old->rules.is_withdrawn || is_elsewhere(inputs, old))
        return NC_NOERR;
    old->is_dropped = !old->rules.is_compared; /* no file is left that could have it */
    if (old->is_dropped)
        return NC_NOERR;
    /* A file that is not named may have it, and inlined values need none. */
    old->rules.is_withdrawn = *changes->states[old->var->index] > NCREF_STEP_INLINED;
    if (!old->rules.is_withdrawn)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s in %s lies in a file that is gone or no longer has it: name the other "
                      "files too",
                      old->path + 1, old->input->name);
}

int ncref_changes_set_rules(struct ncref_changes *changes, struct ncref_join *join,
                            struct ncref_error *err)
{
    struct ncref_join_input *set = join->inputs.items;
    set->rules = (struct ncref_input_rules){.is_template = true,
                                            .keeps_pages = changes->keeps_spelling,
                                            .may_overlap = true,
                                            .outdated_targets = &changes->locations,
                                            .outdated_ids = &changes->ids};
    for (size_t i = 1; i < join->inputs.count; i++) {
        struct ncref_join_input *input = &join->inputs.items[i];
        if (!changes->is_changed[i])
            continue;
        input->rules.may_overlap =
            join->options->overlap != NCREF_OVERLAP_REFUSE && !changes->settles_afresh;
        if (input->step_count > 0 && !input->key && !set->key)
            NCREF_TRY(find_start(changes, &join->inputs, input, err));
    }
    /* While any file is unchanged, a fixed variable's new version must equal the old one. */
    bool keeps_files = ncref_changes_keep_files(changes);
    for (size_t i = 0; i < set->dataset->var_count; i++) {
        set->vars[i].rules.is_compared = keeps_files;
        if (!set->vars[i].is_dropped)
            NCREF_TRY(set_var_rules(changes, &join->inputs, &set->vars[i], err));
    }
    return NC_NOERR;
}

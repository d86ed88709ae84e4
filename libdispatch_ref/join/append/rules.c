/* How the set, the changed files and the new files take part in the join. The set gives up what
 * came from files that have changed. With --overlap, the scanned files share their steps out as
 * in a fresh join, unless they were only touched. Then the earlier outcome stays. */
#include "join/append/changes.h"

#include "join/provenance/steps.h"
#include "join/variables/gaps.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

/* With --overlap, these come before the usual priority. */
enum {
    PRIORITY_HAD_STEP = NCREF_PRIORITY_USUAL + 1, /* a changed file, where it supplied the set */
    PRIORITY_SET,
};

/* An input's own version of a variable of the set, or null. */
static struct ncref_input_var *find_var(const struct ncref_join_input *input,
                                        const struct ncref_var *old)
{
    const struct ncref_group *group = ncref_dataset_find_group(input->dataset, old->group->path);
    const struct ncref_var *var = group ? ncref_map_get(&group->vars, old->name) : NULL;
    return var && !input->vars[var->index].is_dropped ? &input->vars[var->index] : NULL;
}

/* Whether all that a step of the set came from has changed, so that the step itself is gone. */
static bool is_gone(const struct ncref_step_origin *origin)
{
    return origin->is_outdated && !origin->is_current;
}

static bool is_elsewhere(const struct ncref_join_inputs *inputs, const struct ncref_input_var *old)
{
    for (size_t i = 1; i < inputs->count; i++)
        if (find_var(&inputs->items[i], old->var))
            return true;
    return false;
}

static bool is_outdated_fixed(const struct ncref_changes *changes,
                              const struct ncref_input_var *old)
{
    return old->axis < 0 && *changes->states[old->var->index] == NCREF_STEP_OUTDATED;
}

bool ncref_changes_lack_fixed_var(const struct ncref_changes *changes,
                                  const struct ncref_join_inputs *inputs)
{
    const struct ncref_join_input *set = inputs->items;
    for (size_t i = 0; i < set->dataset->var_count; i++)
        if (is_outdated_fixed(changes, &set->vars[i]) && !is_elsewhere(inputs, &set->vars[i]))
            return true;
    return false;
}

/* Whether a step is gone, and not because --prune dropped its file. */
static bool is_replaced(const struct ncref_changes *changes, uint64_t step)
{
    const struct ncref_step_origin *origin = &changes->origins[step];
    return is_gone(origin) && (origin->new_input != 0 || !changes->has_pruned);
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
        struct ncref_input_var *from = find_var(&inputs->items[i], old->var);
        if (from && from->axis >= 0)
            NCREF_TRY(lend_fill(changes, old->var, from, err));
    }
    old->rules.is_withdrawn = is_outdated_fixed(changes, old);
    if (!old->rules.is_withdrawn || is_elsewhere(inputs, old))
        return NC_NOERR;
    old->is_dropped = !old->rules.is_compared; /* no file is left that could have it */
    if (old->is_dropped)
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
    bool keeps_files = false;
    const struct ncref_map *lines = &set->dataset->fingerprints;
    for (size_t i = 0; i < lines->count && !keeps_files; i++)
        keeps_files = !ncref_map_get(&changes->ids, ncref_file_id_of(lines->entries[i].value).text);
    for (size_t i = 0; i < set->dataset->var_count; i++) {
        set->vars[i].rules.is_compared = keeps_files;
        if (!set->vars[i].is_dropped)
            NCREF_TRY(set_var_rules(changes, &join->inputs, &set->vars[i], err));
    }
    return NC_NOERR;
}

/* The set's step with this key, or NCREF_NOWHERE. */
static uint64_t old_step_at(const struct ncref_axis *axis, long double key)
{
    const struct ncref_input_steps *set = axis->inputs;
    uint64_t step = ncref_steps_search(set, key - axis->tolerance);
    return step < set->count && set->keys[step] <= key + axis->tolerance ? step : NCREF_NOWHERE;
}

/* Whether the set has this step from another file than the input at `position`. If that file has
 * changed, its new version must still span the step. */
static bool is_from_other(const struct ncref_changes *changes, const struct ncref_axis *axis,
                          size_t position, uint64_t step)
{
    const struct ncref_step_origin *origin = &changes->origins[step];
    const struct ncref_input_steps *other = &axis->inputs[origin->new_input];
    long double key = axis->inputs->keys[step];
    return origin->is_current ||
           (!changes->settles_afresh && origin->new_input != 0 && origin->new_input != position &&
            other->count > 0 && other->keys[0] - axis->tolerance <= key &&
            key <= other->keys[other->count - 1] + axis->tolerance);
}

/* Leaves out each step of an input that would fall between two steps that other files gave the
 * set, unless those two have a gap between them. */
static void yield_to_set(const struct ncref_changes *changes, const struct ncref_axis *axis,
                         size_t position)
{
    const struct ncref_input_steps *set = axis->inputs;
    const struct ncref_input_steps *own = &axis->inputs[position];
    long double least_gap = own->count > 1 ? NCREF_GAP_STEPS * own->shortest : 0;
    for (uint64_t step = 0; step < own->count; step++) {
        uint64_t next = ncref_steps_search(set, own->keys[step]);
        if (next == 0 || next == set->count ||
            old_step_at(axis, own->keys[step]) != NCREF_NOWHERE ||
            !is_from_other(changes, axis, position, next - 1) ||
            !is_from_other(changes, axis, position, next))
            continue;
        if (changes->origins[next].continues || set->keys[next] - set->keys[next - 1] < least_gap)
            own->places[step] = NCREF_NOWHERE;
    }
}

/* With --overlap last, the set loses its steps within a new file's span. It keeps those that lie
 * in the new file's gaps. */
static void take_from_set(const struct ncref_axis *axis, const struct ncref_input_steps *own)
{
    for (uint64_t first = 0, last = 0; first < own->count; first = ++last) {
        while (last + 1 < own->count &&
               own->keys[last + 1] - own->keys[last] < NCREF_GAP_STEPS * own->shortest)
            last++;
        ncref_steps_leave_out(axis->inputs, own->keys[first] - axis->tolerance,
                              own->keys[last] + axis->tolerance);
    }
}

/* A file that was only scanned again gains no steps where nothing has changed. The file that won
 * them may not be among the inputs. */
static void keep_losses(const struct ncref_changes *changes, const struct ncref_axis *axis,
                        const struct ncref_input_steps *own)
{
    for (uint64_t step = 0; step < own->count; step++) {
        long double key = own->keys[step];
        uint64_t at = old_step_at(axis, key);
        if ((at == NCREF_NOWHERE || !changes->origins[at].is_outdated) &&
            !ncref_changes_disturb(changes, (struct ncref_key_span){key, key}))
            own->places[step] = NCREF_NOWHERE;
    }
}

static int set_priorities(struct ncref_input_var *from, uint8_t priority, struct ncref_error *err)
{
    from->rules.priorities = malloc(from->input->step_count + 1);
    if (!from->rules.priorities)
        return NCREF_FAIL_MEMORY(err);
    memset(from->rules.priorities, priority, from->input->step_count);
    return NC_NOERR;
}

/* Chunks that are inlined or absent name no file, so for those the set's records tell the state. */
static void rank_set(const struct ncref_input_var *old, const struct ncref_step_origin *origins,
                     uint8_t *states)
{
    for (uint64_t step = 0; step < old->input->step_count; step++) {
        bool names_file = states[step] > NCREF_STEP_INLINED;
        if (!names_file && origins[step].is_current)
            states[step] = NCREF_STEP_CURRENT;
        /* A step that another variable's file still has keeps its time and bounds. */
        else if (!names_file && origins[step].is_outdated)
            states[step] =
                ncref_input_var_describes_steps(old) ? NCREF_STEP_INLINED : NCREF_STEP_OUTDATED;
        else if (!names_file && origins[step].is_gap)
            states[step] = NCREF_STEP_EMPTY;
        if (states[step] == NCREF_STEP_OUTDATED)
            old->rules.priorities[step] = NCREF_PRIORITY_WITHDRAWN;
        else if (states[step] == NCREF_STEP_EMPTY)
            old->rules.priorities[step] = NCREF_PRIORITY_EMPTY;
    }
}

/* A changed file takes back its own steps, but not those that it had lost to another file. */
static void rank_changed(const struct ncref_changes *changes, const struct ncref_join *join,
                         const struct ncref_input_var *old, const struct ncref_step_origin *origins,
                         const struct ncref_input_var *from)
{
    const struct ncref_axis *axis = &join->axis;
    const struct ncref_input_steps *own = &axis->inputs[from->input->position];
    bool may_have_lost = join->options->overlap != NCREF_OVERLAP_REFUSE;
    for (uint64_t step = 0; step < own->count; step++) {
        uint64_t at = old_step_at(axis, own->keys[step]);
        if (at == NCREF_NOWHERE || own->places[step] == NCREF_NOWHERE)
            continue;
        if (from->input->rules.may_overlap && origins[at].new_input == from->input->position)
            from->rules.priorities[step] = PRIORITY_HAD_STEP;
        /* A set does not record which steps came from a Zarr store, so any step that no current
         * file gave may be the store's. */
        bool may_be_own = !may_have_lost || changes->origins[at].is_outdated ||
                          (from->input->dataset->holds_chunks && !changes->origins[at].is_current);
        if (may_be_own && changes->states[old->var->index][at] == NCREF_STEP_INLINED)
            old->rules.priorities[at] = NCREF_PRIORITY_WITHDRAWN;
    }
}

/* With --overlap last, the set gives way to a new file. */
static void rank_new(const struct ncref_axis *axis, const struct ncref_input_var *old,
                     const struct ncref_input_steps *own)
{
    for (uint64_t step = 0; step < own->count; step++) {
        uint64_t at = old_step_at(axis, own->keys[step]);
        if (at != NCREF_NOWHERE && old->rules.priorities[at] > NCREF_PRIORITY_EMPTY)
            old->rules.priorities[at] = NCREF_PRIORITY_YIELDING;
    }
}

/* Whether all the values of a variable came from files that no longer have it. */
static bool has_vanished(const struct ncref_join *join, const struct ncref_input_var *old,
                         const uint8_t *states)
{
    bool was_outdated = false;
    for (uint64_t step = 0; step < old->input->step_count; step++) {
        if (states[step] == NCREF_STEP_CURRENT || states[step] == NCREF_STEP_INLINED)
            return false;
        was_outdated |= states[step] == NCREF_STEP_OUTDATED;
    }
    return was_outdated && !is_elsewhere(&join->inputs, old);
}

/* Sets the priorities of a variable in the set and in all other inputs. */
static int rank_inputs(const struct ncref_changes *changes, const struct ncref_join *join,
                       struct ncref_input_var *old, const struct ncref_step_origin *origins,
                       struct ncref_error *err)
{
    enum ncref_overlap overlap = join->options->overlap;
    NCREF_TRY(set_priorities(
        old, overlap == NCREF_OVERLAP_REFUSE ? NCREF_PRIORITY_USUAL : PRIORITY_SET, err));
    rank_set(old, origins, changes->states[old->var->index]);
    for (size_t i = 1; i < join->inputs.count; i++) {
        struct ncref_input_var *from = find_var(&join->inputs.items[i], old->var);
        if (!from || from->axis < 0)
            continue;
        NCREF_TRY(set_priorities(from, NCREF_PRIORITY_USUAL, err));
        if (changes->is_changed[i])
            rank_changed(changes, join, old, origins, from);
        else if (overlap == NCREF_OVERLAP_LAST)
            rank_new(&join->axis, old, &join->axis.inputs[i]);
    }
    old->is_dropped |= has_vanished(join, old, changes->states[old->var->index]);
    return NC_NOERR;
}

int ncref_changes_settle_steps(struct ncref_changes *changes, struct ncref_join *join,
                               struct ncref_error *err)
{
    const struct ncref_axis *axis = &join->axis;
    const struct ncref_join_input *set = join->inputs.items;
    for (uint64_t step = 0; step < set->step_count; step++)
        if (is_gone(&changes->origins[step]))
            axis->inputs->places[step] = NCREF_NOWHERE;

    /* Priorities settle the steps that coincide. This keeps the others from interleaving. */
    enum ncref_overlap overlap = join->options->overlap;
    for (size_t i = 1; i < axis->count && overlap != NCREF_OVERLAP_REFUSE && set->step_count > 0;
         i++) {
        if (changes->is_rescanned[i] && changes->settles_afresh && set->key)
            keep_losses(changes, axis, &axis->inputs[i]);
        if (axis->inputs[i].input->names_hash != set->names_hash)
            continue;
        if (overlap == NCREF_OVERLAP_LAST && !changes->is_changed[i])
            take_from_set(axis, &axis->inputs[i]);
        else
            yield_to_set(changes, axis, i);
    }

    int status = NC_NOERR;
    for (size_t i = 0; i < set->dataset->var_count && status == NC_NOERR; i++) {
        if (set->vars[i].axis < 0)
            continue;
        struct ncref_step_origin *origins;
        status =
            ncref_changes_read_origins(changes, &join->inputs, set->vars[i].var, &origins, err);
        if (status == NC_NOERR)
            status = rank_inputs(changes, join, &set->vars[i], origins, err);
        free(origins);
    }
    return status;
}

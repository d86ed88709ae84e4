/* Which input supplies each step of an append. The set gives up what came from files that have
 * changed. With --overlap, the scanned files share their steps out as in a fresh join, unless they
 * were only touched. Then the earlier outcome stays.
 *
 * Steps that would interleave with another series lose their place on the axis. Those that coincide
 * are settled for each variable, by priorities. */
#include "join/append/changes.h"

#include <stdlib.h>
#include <string.h>

/* With --overlap, these come before the usual priority. */
enum {
    PRIORITY_HAD_STEP = NCREF_PRIORITY_USUAL + 1, /* a changed file, where it supplied the set */
    PRIORITY_SET,
};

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
static uint8_t recorded_state(const struct ncref_input_var *old,
                              const struct ncref_step_origin *origin, uint8_t state)
{
    if (state > NCREF_STEP_INLINED)
        return state;
    if (origin->is_current)
        return NCREF_STEP_CURRENT;
    if (origin->is_outdated) /* a step that another variable's file has keeps its time and bounds */
        return ncref_input_var_describes_steps(old) ? NCREF_STEP_INLINED : NCREF_STEP_OUTDATED;
    return origin->is_gap ? NCREF_STEP_EMPTY : state;
}

/* Returns whether all the variable's values came from files that have changed. */
static bool rank_set(const struct ncref_input_var *old, const struct ncref_step_origin *origins,
                     uint8_t *states)
{
    bool has_state[NCREF_STEP_OUTDATED + 1] = {0};
    for (uint64_t step = 0; step < old->input->step_count; step++) {
        states[step] = recorded_state(old, &origins[step], states[step]);
        has_state[states[step]] = true;
        if (states[step] == NCREF_STEP_OUTDATED)
            old->rules.priorities[step] = NCREF_PRIORITY_WITHDRAWN;
        else if (states[step] == NCREF_STEP_EMPTY)
            old->rules.priorities[step] = NCREF_PRIORITY_EMPTY;
    }
    return has_state[NCREF_STEP_OUTDATED] && !has_state[NCREF_STEP_CURRENT] &&
           !has_state[NCREF_STEP_INLINED];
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
        bool may_be_own = !may_have_lost || changes->origins[at].is_outdated;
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

/* Sets the priorities of a variable in the set and in all other inputs. */
static int rank_inputs(const struct ncref_changes *changes, const struct ncref_join *join,
                       struct ncref_input_var *old, const struct ncref_step_origin *origins,
                       struct ncref_error *err)
{
    enum ncref_overlap overlap = join->options->overlap;
    NCREF_TRY(set_priorities(
        old, overlap == NCREF_OVERLAP_REFUSE ? NCREF_PRIORITY_USUAL : PRIORITY_SET, err));
    bool has_vanished = rank_set(old, origins, changes->states[old->var->index]);
    for (size_t i = 1; i < join->inputs.count; i++) {
        struct ncref_input_var *from = ncref_input_find_var(&join->inputs.items[i], old->var);
        has_vanished &= !from;
        if (!from || from->axis < 0)
            continue;
        NCREF_TRY(set_priorities(from, NCREF_PRIORITY_USUAL, err));
        if (changes->is_changed[i])
            rank_changed(changes, join, old, origins, from);
        else if (overlap == NCREF_OVERLAP_LAST)
            rank_new(&join->axis, old, &join->axis.inputs[i]);
    }
    old->is_dropped |= has_vanished;
    return NC_NOERR;
}

int ncref_changes_settle_steps(struct ncref_changes *changes, struct ncref_join *join,
                               struct ncref_error *err)
{
    const struct ncref_axis *axis = &join->axis;
    const struct ncref_join_input *set = join->inputs.items;
    for (uint64_t step = 0; step < set->step_count; step++)
        if (ncref_step_is_gone(&changes->origins[step]))
            axis->inputs->places[step] = NCREF_NOWHERE;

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

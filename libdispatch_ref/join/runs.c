/* Which input each step of a variable comes from. */
#include "join/plan.h"

#include "sources/zarr/store.h"

#include <stdlib.h>

/* A step of the result. */
struct owner {
    const struct ncref_holding *holding;
    uint64_t local;
};

static bool extends(const struct ncref_run *run, struct owner owner)
{
    return run->holding == owner.holding &&
           (!owner.holding || run->first + run->count == owner.local);
}

static int compare_later(struct ncref_joined_var *joined, struct owner old, struct owner new,
                         struct ncref_error *err)
{
    size_t count = joined->comparison_count;
    if (count > 0) {
        struct ncref_comparison *last = &joined->comparisons[count - 1];
        if (extends(&last->old, old) && extends(&last->new, new)) {
            last->old.count++;
            last->new.count++;
            return NC_NOERR;
        }
    }
    if (!NCREF_RESERVE(joined->comparisons, joined->comparison_capacity, count + 1))
        return NCREF_FAIL_MEMORY(err);
    joined->comparisons[joined->comparison_count++] =
        (struct ncref_comparison){.old = {.holding = old.holding, .first = old.local, .count = 1},
                                  .new = {.holding = new.holding, .first = new.local, .count = 1}};
    return NC_NOERR;
}

/* In an append, "first" means what the set had and "last" a new file. `heirs` may be null. */
static int precedence(const struct ncref_plan *plan, const struct ncref_input_set **heirs,
                      struct owner owner)
{
    const struct ncref_input_set *input = owner.holding->input;
    if (!heirs)
        return 0;
    if (!input->is_changed)
        return plan->options->overlap == NCREF_OVERLAP_LAST ? 2 : 0;
    uint64_t step = ncref_base_step_at(plan, input->keys[owner.local]);
    return step != NCREF_NOWHERE && heirs[step] == input;
}

/* A set does not record the steps of a Zarr store, so one without chunks leaves no evidence. */
static bool may_have_had(const struct ncref_input_set *changed, uint8_t evidence)
{
    return (evidence & NCREF_FROM_STALE_FILE) ||
           (ncref_store_is_zarr(changed->dataset->store) && !(evidence & NCREF_FROM_SOUND_FILE));
}

/* Files of different variables share their times and bounds, and must agree on those. */
static int contest(const struct ncref_plan *plan, struct ncref_joined_var *joined,
                   const struct ncref_input_set **heirs, struct owner *owner, struct owner rival)
{
    const struct ncref_holding *holding = owner->holding;
    enum ncref_overlap overlap = plan->options->overlap;
    int lead = holding->input->is_base
                   ? 0
                   : precedence(plan, heirs, rival) - precedence(plan, heirs, *owner);
    if (lead != 0) {
        *owner = lead > 0 ? rival : *owner;
        return NC_NOERR;
    }
    enum ncref_tenure tenure = holding->tenure ? holding->tenure[owner->local] : NCREF_SOUND;
    /* A changed file takes back its own steps, but not those that it had lost to another file. */
    if (holding->tenure && rival.holding->input->is_changed && overlap != NCREF_OVERLAP_REFUSE &&
        (tenure == NCREF_SOUND ||
         (tenure == NCREF_INLINED &&
          !may_have_had(rival.holding->input, holding->input->evidence[owner->local]))))
        return NC_NOERR;
    if (tenure == NCREF_VACANT || (tenure == NCREF_INLINED && rival.holding->input->is_changed) ||
        overlap == NCREF_OVERLAP_LAST) {
        *owner = rival;
        return NC_NOERR;
    }
    if (overlap == NCREF_OVERLAP_FIRST || holding == holding->input->key)
        return NC_NOERR;
    if (!joined->is_light)
        return ncref_fail_overlap(plan, holding->input, rival.holding->input);
    NCREF_TRY(compare_later(joined, *owner, rival, plan->err));
    if (holding->input->is_base) /* it may have had only fill to show */
        *owner = rival;
    return NC_NOERR;
}

static int claim(const struct ncref_plan *plan, struct ncref_joined_var *joined,
                 const struct ncref_holding *holding, const struct ncref_input_set **heirs,
                 struct owner *owners)
{
    const struct ncref_input_set *input = holding->input;
    for (uint64_t local = 0; local < input->step_count; local++) {
        uint64_t place = input->places[local];
        if (place == NCREF_NOWHERE || (holding->tenure && holding->tenure[local] == NCREF_STALE))
            continue;
        struct owner claimant = {holding, local};
        if (owners[place].holding)
            NCREF_TRY(contest(plan, joined, heirs, &owners[place], claimant));
        else
            owners[place] = claimant;
    }
    return NC_NOERR;
}

static int append_step(struct ncref_joined_var *joined, struct owner owner, uint64_t place,
                       struct ncref_error *err)
{
    if (joined->run_count > 0 && extends(&joined->runs[joined->run_count - 1], owner)) {
        joined->runs[joined->run_count - 1].count++;
        return NC_NOERR;
    }
    if (!NCREF_RESERVE(joined->runs, joined->run_capacity, joined->run_count + 1))
        return NCREF_FAIL_MEMORY(err);
    joined->runs[joined->run_count++] = (struct ncref_run){owner.holding, owner.local, place, 1};
    return NC_NOERR;
}

static int fail_missing(const struct ncref_plan *plan, const struct ncref_joined_var *joined,
                        uint64_t place)
{
    const struct ncref_input_set *lacking = plan->ordered[0];
    for (size_t i = 0; i < plan->input_count; i++)
        for (uint64_t local = 0; local < plan->ordered[i]->step_count; local++)
            lacking = plan->ordered[i]->places[local] == place ? plan->ordered[i] : lacking;
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "%s, which %s has, is missing where %s lies along %s: add its files, --drop "
                      "it, or fill it with --allow-gaps",
                      ncref_joined_name(joined), joined->holdings[0]->input->name, lacking->name,
                      plan->dim_name);
}

/* Another input's steps between two neighbours of this one's: they overlap without coinciding. */
static const struct ncref_holding *intruder(const struct ncref_run *run, const struct owner *owners)
{
    const struct ncref_input_set *input = run->holding->input;
    uint64_t before = run->first > 0 ? input->places[run->first - 1] : NCREF_NOWHERE;
    if (input->is_base || before == NCREF_NOWHERE || before + 1 == run->start)
        return NULL;
    struct owner other = owners[run->start - 1];
    bool is_vacant = other.holding && other.holding->tenure &&
                     other.holding->tenure[other.local] == NCREF_VACANT;
    return is_vacant ? NULL : other.holding;
}

static int check_runs(const struct ncref_plan *plan, const struct ncref_joined_var *joined,
                      const struct owner *owners)
{
    bool may_interleave = joined->is_light || plan->options->overlap != NCREF_OVERLAP_REFUSE;
    for (size_t i = 0; i < joined->run_count; i++) {
        const struct ncref_run *run = &joined->runs[i];
        if (!run->holding && !plan->options->allow_gaps)
            return fail_missing(plan, joined, run->start);
        const struct ncref_holding *other =
            run->holding && !may_interleave ? intruder(run, owners) : NULL;
        if (other)
            return ncref_fail_overlap(plan, other->input, run->holding->input);
    }
    return NC_NOERR;
}

static int plan_steps(const struct ncref_plan *plan, struct ncref_joined_var *joined,
                      struct owner *owners)
{
    const struct ncref_input_set **heirs = NULL;
    int status = NC_NOERR;
    if (joined->holdings[0]->input->is_base && plan->options->overlap != NCREF_OVERLAP_REFUSE)
        status = ncref_origins_find_heirs(plan, joined->holdings[0], &heirs);
    for (size_t i = 0; i < joined->holding_count && status == NC_NOERR; i++)
        status = claim(plan, joined, joined->holdings[i], heirs, owners);
    free(heirs);
    NCREF_TRY(status);
    for (uint64_t place = 0; place < plan->step_count; place++)
        NCREF_TRY(append_step(joined, owners[place], place, plan->err));
    return check_runs(plan, joined, owners);
}

static int plan_fixed(const struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    const struct ncref_holding *model = joined->holdings[0];
    if (model->tenure && *model->tenure == NCREF_STALE)
        return NCREF_FAIL(plan->err, NCREF_ECLASH,
                          "%s in %s lies in a file that no longer has it: scan all the files again "
                          "without --append",
                          ncref_joined_name(joined), model->input->name);
    for (size_t i = 1; i < joined->holding_count; i++)
        NCREF_TRY(compare_later(joined, (struct owner){model, 0},
                                (struct owner){joined->holdings[i], 0}, plan->err));
    return append_step(joined, (struct owner){model, 0}, 0, plan->err);
}

int ncref_plan_runs(struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    if (joined->axis < 0)
        return plan_fixed(plan, joined);
    struct owner *owners = calloc(plan->step_count + 1, sizeof *owners);
    if (!owners)
        return NCREF_FAIL_MEMORY(plan->err);
    int status = plan_steps(plan, joined, owners);
    free(owners);
    return status;
}

/* What a fresh join may do, and an append must refuse. */
#include "join/append/changes.h"

#include "join/attrs/meanings.h"
#include "model/types.h"

#include <string.h>

struct fill_search {
    const struct ncref_var *var;
    bool is_found;
};

static void seek_fill(void *context, const void *values, size_t count)
{
    struct fill_search *search = context;
    union ncref_value fill = ncref_var_fill(search->var);
    size_t size = ncref_type_size(search->var->type);
    for (size_t i = 0; i < count && !search->is_found; i++)
        search->is_found = memcmp((const char *)values + i * size, &fill, size) == 0;
}

/* A file that was lent the set's _FillValue must not have that as a real value. */
static int check_fill(void *plan, size_t number, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = ((struct ncref_var_plan *)plan)->joined;
    const struct ncref_step_range *range = &((struct ncref_var_plan *)plan)->ranges.items[number];
    if (!range->from || !range->from->rules.must_lack_fill)
        return NC_NOERR;
    struct fill_search search = {.var = range->from->var};
    NCREF_TRY(ncref_range_each_slab(range, NULL, seek_fill, &search, err));
    if (!search.is_found)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s in %s has a value that is its _FillValue in %s: scan all the files again "
                      "without --append",
                      joined->name, range->from->input->name, joined->inputs[0]->input->name);
}

/* The new version of a fixed variable must equal what the unchanged files have. */
static int check_digest(const struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    const struct ncref_input_var *old = joined->withdrawn;
    const char *digest = old && old->rules.is_compared ? ncref_input_var_digest(old) : NULL;
    if (!digest || joined->axis >= 0 || strcmp(digest, plan->digest.text) == 0)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "the fixed variable %s differs between %s and the unchanged files of %s: "
                      "scan all the files again without --append, or leave it out with --drop %s",
                      joined->name, joined->inputs[0]->input->name, old->input->name, joined->name);
}

/* Those who read a published set rely on the form of its variables. */
static int check_form(const struct ncref_var *old, const struct ncref_var *var,
                      bool may_be_repacked, const char *appended, const char *set,
                      struct ncref_error *err)
{
    bool is_repacked = var->type != old->type ||
                       (may_be_repacked && !ncref_vars_have_same_packing_attrs(var, old));
    if (!is_repacked && (ncref_var_is_segmented(old) || !ncref_var_is_segmented(var)))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "appending %s would %s %s in %s: scan all the files again without --append",
                      appended, is_repacked ? "change the type or packing of" : "make segments of",
                      old->name, set);
}

/* A variable that stays as it is stored may gain a _FillValue for its gaps. */
static int check_plan_form(const struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    const struct ncref_input_var *old = joined->withdrawn ? joined->withdrawn : joined->inputs[0];
    if (!old->input->rules.is_template)
        return NC_NOERR;
    bool may_be_repacked = plan->conversion.kind == NCREF_REBASED
                               ? ncref_var_is_scaled(old->var)
                               : plan->conversion.kind == NCREF_UNPACKED || joined->withdrawn;
    return check_form(old->var, plan->var, may_be_repacked,
                      joined->inputs[joined->count - 1]->input->name, old->input->name, err);
}

int ncref_changes_check_fresh(const struct ncref_join_source *set,
                              const struct ncref_dataset *joined, struct ncref_error *err)
{
    for (size_t i = 0; i < set->dataset->var_count; i++) {
        const struct ncref_var *old = set->dataset->vars[i];
        const struct ncref_var *var = ncref_var_in(joined, old);
        if (var)
            NCREF_TRY(check_form(old, var, ncref_var_is_scaled(var) || ncref_var_is_scaled(old),
                                 "the files", set->name, err));
    }
    return NC_NOERR;
}

int ncref_changes_check(const struct ncref_changes *changes, const struct ncref_join *join,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < join->plans.count; i++) {
        struct ncref_var_plan *plan = &join->plans.items[i];
        if (changes->has_lent_fill)
            NCREF_TRY(ncref_read_in_parallel(plan->ranges.count, check_fill, plan, err));
        NCREF_TRY(check_digest(plan, err));
        NCREF_TRY(check_plan_form(plan, err));
    }
    return NC_NOERR;
}

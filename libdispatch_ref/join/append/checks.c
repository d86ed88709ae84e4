/* What a fresh join may do, and an append must refuse. */
#include "join/append/changes.h"

#include "join/attrs/meanings.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

struct fill_check {
    const struct ncref_changes *changes;
    const struct ncref_var_plan *plan;
};

static int refuse_fill(void *context, const struct ncref_input_box *box, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = ((const struct fill_check *)context)->plan->joined;
    void *values;
    NCREF_TRY(ncref_input_box_read(box, &values, err));
    union ncref_value fill = ncref_var_fill(box->from->var);
    size_t size = ncref_type_size(box->from->var->type);
    bool holds_fill = false;
    for (size_t i = 0, count = ncref_input_box_size(box); i < count && !holds_fill; i++)
        holds_fill = memcmp((char *)values + i * size, &fill, size) == 0;
    free(values);
    if (!holds_fill)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s in %s has a value that is its _FillValue in %s: scan all the files again "
                      "without --append",
                      joined->name, box->from->input->name, joined->inputs[0]->input->name);
}

/* A file that was lent the set's _FillValue must not have that as a real value. */
static int check_fill(void *context, size_t number, struct ncref_error *err)
{
    const struct fill_check *check = context;
    const struct ncref_step_range *range = &check->plan->ranges.items[number];
    if (!ncref_map_find(&check->changes->must_lack_fill, (const char *)&range->from,
                        sizeof(void *)))
        return NC_NOERR;
    return ncref_range_each_slab(range, refuse_fill, context, err);
}

/* The new version of a fixed variable must equal what the unchanged files have. */
static int check_digest(const struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    const struct ncref_input_var *old = joined->withdrawn;
    const char *digest = old && old->rules.is_compared ? ncref_input_var_digest(old) : NULL;
    if (!digest || strcmp(digest, plan->digest.text) == 0)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "the fixed variable %s differs between %s and the unchanged files of %s: "
                      "leave it out with --drop %s, or scan all the files again without --append",
                      joined->name, joined->inputs[0]->input->name, old->input->name, joined->name);
}

/* Those who read a published set rely on the form of its variables. */
static int check_form(const struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    const struct ncref_input_var *old = joined->withdrawn ? joined->withdrawn : joined->inputs[0];
    if (!old->input->rules.is_template)
        return NC_NOERR;
    bool changes_packing = plan->conversion.kind == NCREF_REBASED
                               ? ncref_var_is_scaled(old->var)
                               : (plan->conversion.kind == NCREF_UNPACKED || joined->withdrawn) &&
                                     !ncref_vars_have_same_packing_attrs(plan->var, old->var);
    const char *change = NULL;
    if (plan->var->type != old->var->type || changes_packing)
        change = "change the type or packing of";
    else if (old->var->segment_count == 1 && plan->arrangement && plan->arrangement->is_segmented)
        change = "make segments of";
    if (!change)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "appending %s would %s %s in %s: scan all the files again without --append",
                      joined->inputs[joined->count - 1]->input->name, change, joined->name,
                      old->input->name);
}

int ncref_changes_check(const struct ncref_changes *changes, const struct ncref_join *join,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < join->plans.count; i++) {
        const struct ncref_var_plan *plan = &join->plans.items[i];
        if (changes->must_lack_fill.count > 0)
            NCREF_TRY(ncref_read_in_parallel(plan->ranges.count, check_fill,
                                             &(struct fill_check){changes, plan}, err));
        NCREF_TRY(check_digest(plan, err));
        NCREF_TRY(check_form(plan, err));
    }
    return NC_NOERR;
}

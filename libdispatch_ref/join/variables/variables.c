#include "join/variables/variables.h"

#include "base/grid.h"
#include "join/variables/attributes.h"
#include "join/variables/gaps.h"
#include "model/build.h"
#include "model/types.h"

#include <stdlib.h>

/* What is inlined by choice, and what is inlined because nothing else can show it. */
#define MOST_CHOSEN_BYTES (64 * NCREF_MIB)
#define MOST_FORCED_BYTES (256 * NCREF_MIB)

static bool is_wanted_inline(const struct ncref_input_var *model)
{
    const struct ncref_layout *layout = model->var->segments[0].layout;
    if (layout && layout->unreadable)
        return false;
    return model->is_small_coordinate || ncref_input_var_describes_steps(model);
}

/* Gives the plan an arrangement, unless the variable is to be inlined. */
static int choose_storage(struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    uint64_t shape[NCREF_MAX_RANK];
    for (int axis = 0; axis < joined->rank; axis++)
        shape[axis] = joined->dims[axis]->length;
    plan->value_count = ncref_volume(joined->rank, shape, 1);
    uint64_t bytes = ncref_volume(joined->rank, shape, ncref_type_size(plan->conversion.type));
    bool is_small = bytes <= MOST_CHOSEN_BYTES;
    if (bytes == 0 || (is_small && is_wanted_inline(joined->inputs[0])))
        return NC_NOERR;

    const struct ncref_input_var *misfit = joined->inputs[joined->count - 1];
    struct ncref_arrangement_spec spec = {.ranges = plan->ranges.items,
                                          .count = plan->ranges.count,
                                          .unpacks = plan->conversion.kind == NCREF_UNPACKED,
                                          .may_cut = !joined->has_small_steps,
                                          .fill = plan->conversion.fill};
    bool pads = false;
    for (size_t i = 0; i < plan->ranges.count; i++)
        pads |= ncref_joined_var_pads(joined, plan->ranges.items[i].from);
    if (plan->conversion.kind != NCREF_REBASED && !plan->conversion.needs_64_bits && !pads &&
        misfit->index_shift == 0)
        NCREF_TRY(ncref_arrangement_new(&spec, &plan->arrangement, &misfit, err));
    if (!plan->arrangement && bytes > MOST_FORCED_BYTES)
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "%s cannot be referenced as it is in %s and %s, and is too large to "
                          "inline: scan them into separate sets, or leave it out with --drop %s",
                          joined->name, joined->inputs[0]->input->name, misfit->input->name,
                          joined->name);
    /* Inlined, a small variable stays one array, which Python can read. */
    if (plan->arrangement && plan->arrangement->is_segmented && is_small &&
        (joined->has_small_steps || !plan->arrangement->has_targets)) {
        ncref_arrangement_free(plan->arrangement);
        plan->arrangement = NULL;
    }
    return NC_NOERR;
}

/* All that needs only metadata. A plan that meets an obstacle has nothing to compare. */
static int start_plan(const struct ncref_catalog *catalog, const struct ncref_axis *axis,
                      const struct ncref_join_options *options, struct ncref_var_plans *plans,
                      struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    if (joined->is_refused)
        return NC_NOERR;
    /* Bounds would only repeat what is wrong with their coordinate. */
    const struct ncref_input_var *model = joined->inputs[0];
    if (axis->is_unordered && ncref_input_var_describes_steps(model))
        return NC_NOERR;
    int status = ncref_conversion_choose(catalog, joined, &plan->conversion, err);
    if (status == NC_NOERR)
        status = ncref_attributes_review(joined, &plan->conversion, &plans->differing_attrs, err);
    NCREF_TRY(ncref_obstacles_add(axis->obstacles, status, err));
    if (joined->axis >= 0 ? axis->is_unordered : status != NC_NOERR)
        return NC_NOERR;
    int chosen = ncref_var_ranges_choose(joined, axis, options, &plan->ranges, err);
    if (status != NC_NOERR)
        plan->ranges.duplicate_count = 0;
    return ncref_obstacles_add(axis->obstacles, chosen, err);
}

int ncref_var_plans_make(const struct ncref_catalog *catalog, const struct ncref_axis *axis,
                         const struct ncref_join_options *options, struct ncref_var_plans *plans,
                         struct ncref_error *err)
{
    plans->items = calloc(catalog->vars.count + 1, sizeof *plans->items);
    if (!plans->items)
        return NCREF_FAIL_MEMORY(err);
    plans->count = catalog->vars.count;
    struct ncref_var_plan *const end = plans->items + plans->count;

    NCREF_TRY(ncref_obstacles_add(axis->obstacles, ncref_attributes_check(catalog, err), err));
    for (struct ncref_var_plan *plan = plans->items; plan < end; plan++) {
        plan->joined = catalog->vars.entries[plan - plans->items].value;
        NCREF_TRY(start_plan(catalog, axis, options, plans, plan, err));
    }
    NCREF_TRY(ncref_var_plans_compare(plans, axis, options->tolerance, err));
    for (struct ncref_var_plan *plan = plans->items; plan < end; plan++)
        plans->must_follow |= plan->must_follow;
    if (plans->must_follow)
        return NC_NOERR;
    NCREF_TRY(ncref_obstacles_check(axis->obstacles, err));

    for (struct ncref_var_plan *plan = plans->items; plan < end; plan++) {
        NCREF_TRY(ncref_gaps_mark(plan->joined, &plan->ranges, options->allow_gaps,
                                  &plan->conversion, err));
        NCREF_TRY(ncref_obstacles_add(axis->obstacles, choose_storage(plan, err), err));
    }
    NCREF_TRY(ncref_obstacles_check(axis->obstacles, err));
    return ncref_var_plans_gather(plans, err);
}

int ncref_var_plan_define(struct ncref_var_plan *plan, struct ncref_dataset *result,
                          struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    NCREF_TRY(ncref_dataset_add_var(result, joined->group, joined->inputs[0]->var->name,
                                    plan->conversion.type, joined->rank, joined->dims, &plan->var,
                                    err));
    NCREF_TRY(ncref_attributes_define(joined, &plan->conversion, &plan->var->attrs, err));
    return plan->arrangement ? ncref_arrangement_store(plan->arrangement, plan->var, err)
                             : ncref_var_put_values(result, plan->var, plan->values, err);
}

void ncref_var_plans_reset(struct ncref_var_plans *plans)
{
    for (size_t i = 0; i < plans->count; i++) {
        struct ncref_var_plan *plan = &plans->items[i];
        ncref_values_free(plan->values, plan->conversion.type, plan->value_count);
        ncref_arrangement_free(plan->arrangement);
        free(plan->ranges.items);
        free(plan->ranges.duplicates);
    }
    free(plans->items);
    ncref_map_reset(&plans->differing_attrs, NULL);
}

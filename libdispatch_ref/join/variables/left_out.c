#include "join/variables/left_out.h"

#include <inttypes.h>
#include <stdlib.h>

/* What one input lost. */
struct loss {
    uint64_t taken;   /* steps, by the variable in hand */
    uint64_t most;    /* steps that any variable left out, */
    const char *name; /* and that variable */
    bool is_uneven;   /* others left out fewer */
};

/* Steps that an append has withdrawn, and a set's gaps, are not lost to an overlap. */
static uint64_t count_offered(const struct ncref_input_var *from, uint64_t first, uint64_t count)
{
    uint64_t offered = 0;
    for (uint64_t step = first; step < first + count; step++)
        offered += ncref_input_var_priority(from, step) > NCREF_PRIORITY_EMPTY;
    return offered;
}

static void count_losses(const struct ncref_var_plan *plan, struct loss *losses)
{
    for (size_t i = 0; i < plan->ranges.count; i++) {
        const struct ncref_step_range *range = &plan->ranges.items[i];
        if (range->from)
            losses[range->from->input->position].taken +=
                count_offered(range->from, range->first, range->count);
    }
    for (size_t i = 0; i < plan->joined->count; i++) {
        const struct ncref_input_var *from = plan->joined->inputs[i];
        struct loss *loss = &losses[from->input->position];
        uint64_t count = count_offered(from, 0, from->input->step_count) - loss->taken;
        loss->taken = 0;
        loss->is_uneven |= loss->name && count != loss->most;
        if (!loss->name || count > loss->most) {
            loss->most = count;
            loss->name = plan->joined->name;
        }
    }
}

int ncref_left_out_report(const struct ncref_var_plans *plans, const struct ncref_axis *axis,
                          const struct ncref_join_options *options, bool is_quiet,
                          struct ncref_error *err)
{
    if (options->overlap == NCREF_OVERLAP_REFUSE)
        return NC_NOERR;
    struct loss *losses = calloc(axis->count, sizeof *losses);
    if (!losses)
        return NCREF_FAIL_MEMORY(err);
    /* The files of different variables share their times and bounds, and lose nothing by that. */
    for (const struct ncref_var_plan *plan = plans->items; plan < plans->items + plans->count;
         plan++) {
        const struct ncref_input_var *model = plan->joined->inputs[0];
        if (plan->joined->axis >= 0 && !model->is_auxiliary && model != model->input->key)
            count_losses(plan, losses);
    }
    const char *choice = options->overlap == NCREF_OVERLAP_FIRST ? "first" : "last";
    bool has_lost = false;
    for (size_t i = 0; i < axis->count; i++) {
        const struct ncref_join_input *input = axis->ordered[i]->input;
        const struct loss *loss = &losses[input->position];
        has_lost |= loss->most > 0;
        if (loss->most > 0)
            ncref_observer_note(
                options->observer,
                "--overlap %s left out %" PRIu64 " of the %" PRIu64 " steps of %s%s%s", choice,
                loss->most, input->step_count, loss->is_uneven ? loss->name : "",
                loss->is_uneven ? " in " : "", input->name);
    }
    free(losses);
    if (!has_lost && !is_quiet)
        ncref_observer_note(
            options->observer, "--overlap %s left out nothing along %s%s", choice,
            axis->name ? axis->name : "any dimension",
            axis->key_name ? ""
                           : ", as the sources have no times or coordinate to show an overlap");
    return NC_NOERR;
}

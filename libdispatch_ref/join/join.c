#include "join/arrangement.h"

#include "base/log.h"
#include "join/attr_option.h"
#include "join/fetch.h"
#include "model/types.h"
#include "sources/zarr/store.h"

#include <stdlib.h>
#include <string.h>

static void free_joined(void *pointer)
{
    struct ncref_joined_var *joined = pointer;
    if (!joined)
        return;
    ncref_values_free(joined->gathered, joined->type, joined->value_count);
    ncref_arrangement_free(joined->arrangement);
    free(joined->comparisons);
    free(joined->runs);
    free(joined->holdings);
    free(joined);
}

static void reset_input(struct ncref_input_set *input)
{
    for (size_t i = 0; input->holdings && i < input->dataset->var_count; i++)
        free(input->holdings[i].tenure);
    free(input->holdings);
    free(input->keys);
    free(input->places);
    free(input->evidence);
    if (input->reader)
        ncref_reader_free(input->reader);
    ncref_dataset_free(input->dataset);
}

static void reset_plan(struct ncref_plan *plan)
{
    ncref_map_reset(&plan->vars, free_joined);
    ncref_map_reset(&plan->labels, NULL);
    ncref_map_reset(&plan->stale_ids, NULL);
    for (size_t i = 0; i < plan->input_count; i++)
        reset_input(&plan->inputs[i]);
    free(plan->inputs);
    free(plan->ordered);
    free(plan->dim_name);
    ncref_dataset_free(plan->result);
    ncref_buf_reset(&plan->conflict);
    ncref_buf_reset(&plan->remedy);
    ncref_map_reset(&plan->differing_attrs, NULL);
    ncref_buf_reset(&plan->notes);
    if (plan->store)
        ncref_store_release(plan->store);
}

static int open_inputs(struct ncref_plan *plan, const struct ncref_join_source *sources,
                       const bool *is_changed, size_t count)
{
    plan->inputs = calloc(count, sizeof *plan->inputs);
    plan->ordered = calloc(count, sizeof(struct ncref_input_set *));
    if (!plan->inputs || !plan->ordered)
        return NCREF_FAIL_MEMORY(plan->err);
    for (size_t i = 0; i < count; i++) {
        struct ncref_input_set *input = &plan->inputs[plan->input_count++];
        *input = (struct ncref_input_set){.name = sources[i].name,
                                          .given = i,
                                          .is_base = plan->stale && i == 0,
                                          .is_changed = is_changed && is_changed[i]};
        NCREF_TRY(ncref_dataset_import(sources[i].store, &input->dataset, plan->err));
        NCREF_TRY(ncref_reader_new(input->dataset, &input->reader, plan->err));
    }
    return NC_NOERR;
}

static void report_order(const struct ncref_plan *plan)
{
    size_t count = plan->input_count - (plan->stale != NULL);
    const char *verb = plan->stale ? "appended" : plan->dim_name ? "joined" : "merged";
    const char *plural = count == 1 ? "" : "s";
    if (!plan->dim_name) {
        if (plan->input_count > 1)
            ncref_log(NCREF_LOG_ERROR, "%s the variables of %zu source%s", verb, count, plural);
        return;
    }
    ncref_log(NCREF_LOG_ERROR, "%s %zu source%s along %s (%zu steps), ordered %s%s", verb, count,
              plural, plan->dim_name, (size_t)plan->step_count, plan->key_name ? "by " : "as given",
              plan->key_name ? plan->key_name : "");
}

static void report_conversions(const struct ncref_plan *plan)
{
    for (size_t i = 0; i < plan->vars.count; i++) {
        const struct ncref_joined_var *joined = ncref_plan_var_at(plan, i);
        const struct ncref_holding *model = joined->holdings[0];
        if (joined->holding_count == 1 || model->input->is_base)
            continue;
        if (joined->conversion == NCREF_UNPACKED && joined->compares_physical)
            ncref_log(NCREF_LOG_ERROR,
                      "%s is packed or masked differently by the sources, and shows as %s",
                      ncref_joined_name(joined), ncref_type_name(joined->type));
        else if (joined->conversion == NCREF_REBASED && joined->units && !model->bounded)
            ncref_log(NCREF_LOG_ERROR, "%s is now in %s, as %s", ncref_joined_name(joined),
                      joined->units, ncref_type_name(joined->type));
    }
}

static void report(const struct ncref_plan *plan)
{
    report_order(plan);
    report_conversions(plan);
    const struct ncref_buf *notes = &plan->notes;
    for (size_t at = 0; at < notes->size; at += strlen(notes->data + at) + 1)
        ncref_log(NCREF_LOG_ERROR, "%s", notes->data + at);
}

static int each_var(struct ncref_plan *plan,
                    int (*step)(struct ncref_plan *plan, struct ncref_joined_var *joined))
{
    for (size_t i = 0; i < plan->vars.count; i++)
        NCREF_TRY(step(plan, ncref_plan_var_at(plan, i)));
    return NC_NOERR;
}

static int run(struct ncref_plan *plan, const char *location)
{
    NCREF_TRY(ncref_attr_options_apply(plan->options, plan->inputs, plan->input_count,
                                       &(bool){false}, plan->err));
    NCREF_TRY(ncref_plan_inputs(plan));
    if (plan->stale)
        NCREF_TRY(ncref_plan_tenure(plan, &plan->inputs[0]));
    NCREF_TRY(ncref_plan_keys(plan));
    NCREF_TRY(ncref_plan_overlaps(plan));
    NCREF_TRY(ncref_plan_axis(plan));
    NCREF_TRY(ncref_plan_catalog(plan));
    NCREF_TRY(ncref_plan_meanings(plan));
    NCREF_TRY(each_var(plan, ncref_plan_conversion));
    NCREF_TRY(each_var(plan, ncref_plan_other_attrs));
    ncref_plan_note_attrs(plan, "variables'", &plan->differing_attrs);
    NCREF_TRY(each_var(plan, ncref_plan_runs));
    NCREF_TRY(each_var(plan, ncref_plan_gaps));
    NCREF_TRY(each_var(plan, ncref_plan_arrangement));
    NCREF_TRY(ncref_plan_compare(plan));
    NCREF_TRY(ncref_plan_gather(plan));
    NCREF_TRY(each_var(plan, ncref_plan_define));
    NCREF_TRY(ncref_store_new(ncref_settings_current(), location, &plan->store, plan->err));
    NCREF_TRY(ncref_plan_write(plan));
    ncref_store_seal(plan->store);
    NCREF_TRY(ncref_attr_options_record(plan));
    return ncref_plan_fingerprints(plan);
}

int ncref_join_onto(const struct ncref_join_source *sources, const bool *is_changed, size_t count,
                    const struct ncref_join_options *options, const struct ncref_map *stale,
                    const char *location, struct ncref_store **joined, struct ncref_error *err)
{
    struct ncref_plan plan = {.options = options, .stale = stale, .err = err};
    size_t first = stale ? 1 : 0; /* the base's old versions are replaced */
    int status = ncref_join_check_versions(sources + first, count - first, err);
    if (status == NC_NOERR)
        status = open_inputs(&plan, sources, is_changed, count);
    if (status == NC_NOERR)
        status = run(&plan, location);
    if (status == NC_NOERR)
        report(&plan);
    *joined = status == NC_NOERR ? ncref_store_retain(plan.store) : NULL;
    reset_plan(&plan);
    return status;
}

int ncref_join(const struct ncref_join_source *sources, size_t count,
               const struct ncref_join_options *options, const char *location,
               struct ncref_store **joined, struct ncref_error *err)
{
    return ncref_join_onto(sources, NULL, count, options, NULL, location, joined, err);
}

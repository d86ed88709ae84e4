#include "join/stages.h"

#include "join/attrs/edits.h"
#include "join/provenance/fingerprints.h"
#include "join/provenance/fixed.h"
#include "join/provenance/overlaps.h"
#include "join/variables/labels.h"
#include "join/variables/left_out.h"
#include "model/build.h"
#include "model/types.h"

#define MOST_REPORTED 12

int ncref_join_open(struct ncref_join *join, const struct ncref_join_source *sources, size_t count,
                    struct ncref_error *err)
{
    NCREF_TRY(ncref_inputs_open(sources, count, join->options->drop, &join->inputs, err));
    NCREF_TRY(ncref_inputs_find_dimension(&join->inputs, join->options, err));
    if (join->inputs.nesting.is_counted)
        return NC_NOERR;
    return ncref_axis_replace_counters(&join->inputs, join->options, err);
}

int ncref_join_read_keys(struct ncref_join *join, struct ncref_error *err)
{
    /* Sources that saw different versions of a file would only fail to read it. */
    NCREF_TRY(ncref_fingerprints_collect(&join->inputs, &join->targets, err));
    join->obstacles.observer = join->options->obstacle_observer ? join->options->obstacle_observer
                                                                : join->options->observer;
    join->axis.obstacles = &join->obstacles;
    return ncref_axis_read_keys(&join->inputs, join->options, &join->axis, err);
}

static int make_plans(struct ncref_join *join, const char *location, struct ncref_error *err)
{
    const struct ncref_join_options *options = join->options;
    NCREF_TRY(ncref_dataset_new(&join->result, err));
    NCREF_TRY(ncref_dataset_set_source(join->result, location, "join", options->settings, err));
    NCREF_TRY(ncref_catalog_build(&join->inputs, &join->axis, join->result, &join->catalog, err));
    return ncref_var_plans_make(&join->catalog, &join->axis, options, &join->plans, err);
}

static void drop_plans(struct ncref_join *join)
{
    ncref_var_plans_reset(&join->plans);
    ncref_catalog_reset(&join->catalog);
    ncref_dataset_free(join->result);
    join->plans = (struct ncref_var_plans){0};
    join->catalog = (struct ncref_catalog){0};
    join->result = NULL;
}

/* Only comparing the values shows which fixed variables need the dimension after all. */
static int plan_again(struct ncref_join *join, const char *location, struct ncref_error *err)
{
    for (size_t i = 0; i < join->plans.count; i++) {
        const struct ncref_var_plan *plan = &join->plans.items[i];
        for (size_t n = 0; plan->must_follow && n < plan->joined->count; n++)
            ncref_inputs_follow(&join->inputs, plan->joined->inputs[n]);
    }
    drop_plans(join);
    return make_plans(join, location, err);
}

int ncref_join_build(struct ncref_join *join, const char *location, struct ncref_error *err)
{
    NCREF_TRY(ncref_axis_place(&join->axis, join->options, err));
    NCREF_TRY(make_plans(join, location, err));
    while (join->plans.must_follow)
        NCREF_TRY(plan_again(join, location, err));
    for (size_t i = 0; i < join->plans.count; i++)
        NCREF_TRY(ncref_var_plan_define(&join->plans.items[i], join->result, err));
    if (join->inputs.labels.count > 0)
        NCREF_TRY(ncref_labels_define(&join->inputs.labels, &join->catalog, join->result, err));
    ncref_dataset_seal(join->result);
    return NC_NOERR;
}

static void report_order(const struct ncref_join *join, const struct ncref_observer *observer)
{
    const struct ncref_axis *axis = &join->axis;
    const char *key = join->inputs.nesting.sorts_labels ? "their labels" : axis->key_name;
    bool appends = axis->inputs->input->rules.is_template;
    size_t count = axis->count - appends - axis->inputs[axis->count - 1].input->is_carried;
    const char *verb = appends ? "appended" : axis->name ? "joined" : "merged";
    const char *plural = count == 1 ? "" : "s";
    if (axis->name)
        ncref_observer_note(observer, "%s %zu source%s along %s (%zu steps), ordered %s%s", verb,
                            count, plural, axis->name, (size_t)axis->length,
                            key ? "by " : "as given", key ? key : "");
    else if (axis->count > 1)
        ncref_observer_note(observer, "%s the variables of %zu source%s", verb, count, plural);
}

static void report_conversion(const struct ncref_var_plan *plan,
                              const struct ncref_observer *observer)
{
    const struct ncref_conversion *conversion = &plan->conversion;
    const struct ncref_input_var *model = plan->joined->inputs[0];
    const char *name = plan->joined->name;
    const char *type = ncref_type_name(conversion->type);
    bool is_news = plan->joined->count > 1 && !model->input->rules.is_template;
    if (model->follows)
        ncref_observer_note(observer, "%s differs between the sources, and now lies along %s", name,
                            plan->joined->dims[plan->joined->axis]->name);
    if (conversion->kind == NCREF_UNPACKED && !conversion->inputs_differ)
        ncref_observer_note(observer, "%s has no value to spare for its gaps, and shows as %s",
                            name, type);
    else if (conversion->kind == NCREF_UNPACKED && is_news)
        ncref_observer_note(observer,
                            "%s is packed or masked differently by the sources, and shows as %s",
                            name, type);
    else if (conversion->kind == NCREF_REBASED && is_news && conversion->units && !model->bounded)
        ncref_observer_note(observer, "%s is now in %s, as %s", name, conversion->units, type);
}

static void report_attrs(const struct ncref_join *join, const char *kind,
                         const struct ncref_map *names)
{
    struct ncref_buf list = {0};
    for (size_t i = 0; i < ncref_min(names->count, MOST_REPORTED); i++)
        ncref_buf_printf(&list, "%s %s", i > 0 ? "," : "", names->entries[i].key);
    if (names->count > MOST_REPORTED)
        ncref_buf_printf(&list, " and %zu more", names->count - MOST_REPORTED);
    if (list.data)
        ncref_observer_note(join->options->observer, "%s attributes that differ are as in %s:%s",
                            kind, join->axis.ordered[0]->input->name, list.data);
    ncref_buf_reset(&list);
}

static void report(const struct ncref_join *join)
{
    report_order(join, join->options->observer);
    for (size_t i = 0; i < join->plans.count; i++)
        report_conversion(&join->plans.items[i], join->options->observer);
    if (!join->inputs.nesting.growing ||
        join->inputs.nesting.own == join->inputs.nesting.growing->entries)
        report_attrs(join, "global", &join->catalog.differing_attrs);
    report_attrs(join, "variables'", &join->plans.differing_attrs);
}

int ncref_join_finish(struct ncref_join *join, struct ncref_dataset **joined,
                      struct ncref_error *err)
{
    NCREF_TRY(ncref_steps_record(&join->axis, &join->plans, join->result, err));
    NCREF_TRY(ncref_fixed_record(&join->plans, join->result, err));
    NCREF_TRY(ncref_attr_options_record(join->options, &join->inputs, join->result, err));
    NCREF_TRY(ncref_fingerprints_finish(&join->plans, &join->targets, join->result, err));
    if (!join->inputs.nesting.growing) /* there a file may have steps along another dimension */
        NCREF_TRY(ncref_overlaps_record(&join->axis, &join->plans, join->options->overlap,
                                        join->result, err));
    if (!join->inputs.nesting.is_quiet)
        report(join);
    NCREF_TRY(ncref_left_out_report(&join->plans, &join->axis, join->options,
                                    join->inputs.nesting.is_quiet, err));
    *joined = join->result;
    join->result = NULL;
    return NC_NOERR;
}

void ncref_join_reset(struct ncref_join *join)
{
    drop_plans(join);
    ncref_axis_reset(&join->axis);
    ncref_map_reset(&join->obstacles.messages, NULL);
    ncref_fingerprints_reset(&join->targets);
    ncref_inputs_reset(&join->inputs);
}

/* The keys that order steps: a coordinate's values, WRF's Times, labels, or the order as given. */
#include "join/fetch.h"

#include "model/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CDO_DAYS "day as %Y%m%d.%f"

struct key_reading {
    const struct ncref_plan *plan;
    const struct ncref_holding *model; /* whose units all keys take */
};

static int date_key(const struct ncref_input_set *input, const char *date, long double *key,
                    struct ncref_error *err)
{
    if (ncref_date_seconds(date, ncref_holding_calendar(input->key), key))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH, "%s: \"%s\" in %s is not a date", input->name, date,
                      input->key->var->name);
}

static int read_dates(struct ncref_input_set *input, const struct ncref_holding_box *box,
                      struct ncref_error *err)
{
    const struct ncref_var *var = input->key->var;
    input->keys = calloc(input->step_count, sizeof *input->keys);
    if (!input->keys)
        return NCREF_FAIL_MEMORY(err);
    void *values;
    int status = ncref_fetch_stored(box, &values, err);
    for (uint64_t step = 0; step < input->step_count && status == NC_NOERR; step++) {
        char date[64];
        if (var->type == NC_STRING)
            snprintf(date, sizeof date, "%s", ((char **)values)[step]);
        else
            snprintf(date, sizeof date, "%.*s", (int)ncref_min(var->shape[1], sizeof date - 1),
                     (char *)values + step * var->shape[1]);
        status = date_key(input, date, &input->keys[step], err);
    }
    ncref_values_free(values, var->type, ncref_holding_box_size(box));
    return status;
}

/* CDO's absolute times jump at each month's end, which would look like a gap. */
static int count_cdo_days(struct ncref_input_set *input, struct ncref_error *err)
{
    for (uint64_t step = 0; step < input->step_count; step++) {
        long double packed = input->keys[step];
        long whole = packed >= 0 && packed < 1e11L ? (long)packed : 0;
        char date[64];
        snprintf(date, sizeof date, "%ld-%ld-%ld", whole / 10000, whole / 100 % 100, whole % 100);
        NCREF_TRY(date_key(input, date, &input->keys[step], err));
        input->keys[step] += roundl((packed - (long double)whole) * 86400);
    }
    return NC_NOERR;
}

static int read_keys(void *context, size_t number, struct ncref_error *err)
{
    const struct key_reading *reading = context;
    struct ncref_input_set *input = &reading->plan->inputs[number];
    if (input->step_count == 0)
        return NC_NOERR;
    const struct ncref_holding *key = input->key;
    struct ncref_holding_box box =
        ncref_holding_box_of(&(struct ncref_run){.holding = key, .count = input->step_count});
    if (!ncref_type_is_number(key->var->type))
        return read_dates(input, &box, err);

    const char *units = ncref_holding_text(reading->model, "units");
    struct ncref_rebase rebase;
    NCREF_TRY(ncref_holding_relate(key, reading->model, units, &rebase, err));
    NCREF_TRY(ncref_fetch_physical(&box, rebase, &input->keys, err));
    for (uint64_t step = 0; step < input->step_count; step++)
        if (input->keys[step] == NCREF_MISSING || !isfinite(input->keys[step]))
            return NCREF_FAIL(err, NCREF_ECLASH, "%s: %s has no value at step %" PRIu64,
                              input->name, key->var->name, step);
    return units && strcmp(units, CDO_DAYS) == 0 ? count_cdo_days(input, err) : NC_NOERR;
}

/* An axis may also run downwards, as pressure and latitude often do. */
static int make_ascending(struct ncref_plan *plan)
{
    const struct ncref_input_set *guide = NULL;
    for (size_t i = 0; i < plan->input_count && !guide; i++)
        guide = plan->inputs[i].step_count > 1 ? &plan->inputs[i] : NULL;
    bool descends = guide && guide->keys[1] < guide->keys[0];
    for (size_t i = 0; i < plan->input_count; i++) {
        struct ncref_input_set *input = &plan->inputs[i];
        for (uint64_t step = 0; step < input->step_count; step++) {
            if (descends)
                input->keys[step] = -input->keys[step];
            if (step == 0 || input->keys[step] > input->keys[step - 1])
                continue;
            return NCREF_FAIL(plan->err, NCREF_ECLASH,
                              "%s: %s does not %s at step %" PRIu64
                              " as it does at the start of %s",
                              input->name, input->key->var->name, descends ? "fall" : "rise", step,
                              guide ? guide->name : input->name);
        }
    }
    return NC_NOERR;
}

/* Where the base has the steps of a file that changed. */
static uint64_t first_stale_step(const struct ncref_input_set *base, uint64_t from)
{
    while (from < base->step_count && !ncref_step_is_outdated(base, from))
        from++;
    return from;
}

/* An input starts where the last one that has any of its variables ended. `ends` maps their paths
 * to that input's last key. */
static int follow_on(struct ncref_input_set *input, struct ncref_map *ends, long double *start,
                     struct ncref_error *err)
{
    *start = 0;
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        const struct ncref_var *var = input->holdings[i].var;
        if (input->holdings[i].axis < 0)
            continue;
        char *path = ncref_format("%s/%s", var->group->path, var->name);
        struct ncref_map_entry *entry = path ? ncref_map_add(ends, path, strlen(path)) : NULL;
        free(path);
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        if (entry->value)
            *start = fmaxl(*start, *(long double *)entry->value + 1);
        entry->value = &input->keys[input->step_count - 1];
    }
    return NC_NOERR;
}

/* Without keys, only the last file of a set can be told from its neighbours when it changes. */
static int find_replaced(const struct ncref_plan *plan, const struct ncref_input_set *input,
                         long double *start)
{
    const struct ncref_input_set *base = &plan->inputs[0];
    uint64_t first = first_stale_step(base, 0);
    uint64_t end = first;
    while (end < base->step_count && ncref_step_is_outdated(base, end))
        end++;
    size_t changed = 0;
    for (size_t i = 0; i < plan->input_count; i++)
        changed += plan->inputs[i].is_changed && plan->inputs[i].step_count > 0;
    *start = (long double)first;
    if (changed == 1 && first < end &&
        (end == base->step_count || end - first == input->step_count))
        return NC_NOERR;
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "%s has changed, and without a coordinate for %s its place in %s is unclear: "
                      "scan all the files again without --append",
                      input->name, plan->dim_name, base->name);
}

static int count_steps(struct ncref_plan *plan, struct ncref_input_set *input,
                       struct ncref_map *ends)
{
    input->keys = calloc(input->step_count, sizeof *input->keys);
    if (!input->keys)
        return NCREF_FAIL_MEMORY(plan->err);
    long double start = (long double)input->label;
    if (input->is_changed)
        NCREF_TRY(find_replaced(plan, input, &start));
    bool is_last = !input->is_changed || start + (long double)input->step_count >=
                                             (long double)plan->inputs[0].step_count;
    long double after = 0;
    if (plan->labels.count == 0 && is_last)
        NCREF_TRY(follow_on(input, ends, &after, plan->err));
    if (plan->labels.count == 0 && !input->is_changed)
        start = after;
    for (uint64_t step = 0; step < input->step_count; step++)
        input->keys[step] = start + (long double)step;
    return NC_NOERR;
}

static int count_all_steps(struct ncref_plan *plan)
{
    struct ncref_map ends = {0};
    int status = NC_NOERR;
    /* The base and what replaces parts of it come before anything new. */
    for (int is_new = 0; is_new < 2; is_new++) {
        for (size_t i = 0; i < plan->input_count && status == NC_NOERR; i++) {
            struct ncref_input_set *input = &plan->inputs[i];
            if (input->step_count > 0 && is_new == !(input->is_base || input->is_changed))
                status = count_steps(plan, input, &ends);
        }
    }
    ncref_map_reset(&ends, NULL);
    return status;
}

static const char *key_name(const struct ncref_input_set *input)
{
    return input->key ? input->key->var->name : "";
}

int ncref_plan_keys(struct ncref_plan *plan)
{
    const struct ncref_input_set *first = NULL;
    for (size_t i = 0; i < plan->input_count; i++) {
        const struct ncref_input_set *input = &plan->inputs[i];
        if (input->step_count == 0)
            continue;
        first = first ? first : input;
        if (strcmp(key_name(input), key_name(first)) != 0) {
            const struct ncref_input_set *with = first->key ? first : input;
            return NCREF_FAIL(plan->err, NCREF_ECLASH, "%s has %s to order it by, and %s has not",
                              with->name, key_name(with),
                              with == first ? input->name : first->name);
        }
    }
    if (!first || !first->key)
        return count_all_steps(plan);
    plan->key_name = key_name(first);
    struct key_reading reading = {.plan = plan, .model = first->key};
    NCREF_TRY(ncref_run_tasks(read_keys, &reading, plan->input_count, plan->err));
    return make_ascending(plan);
}

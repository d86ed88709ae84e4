/* Reading the keys that order each input's steps, and finding steps by them. */
#include "join/axis/axis.h"

#include "join/attrs/units.h"
#include "model/types.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CDO_DAYS "day as %Y%m%d.%f"
/* Keys closer than this share of the shortest step are one, since changing their units rounds. */
#define SAME_STEP 1e-3L
#define PRINTED_TIME 1e-6L /* of its unit: an hour may be written as 0.041667 days */

struct reading {
    const struct ncref_axis *axis;
    const struct ncref_input_var *model; /* whose units all keys take */
};

/* WRF's Times are texts. IOAPI's TFLAG has YYYYDDD and HHMMSS, for each step and variable. */
static int read_dates(struct ncref_input_steps *steps, const struct ncref_step_range *all,
                      struct ncref_error *err)
{
    const struct ncref_var *var = all->from->var;
    void *values = NULL;
    steps->keys = calloc(steps->count, sizeof *steps->keys);
    int status = steps->keys ? ncref_range_read(all, NULL, &values, err) : NCREF_FAIL_MEMORY(err);
    for (uint64_t step = 0; step < steps->count && status == NC_NOERR; step++) {
        char date[64];
        int days = 0;
        if (var->type == NC_STRING) {
            snprintf(date, sizeof date, "%s", ((char **)values)[step]);
        } else if (var->type == NC_CHAR) {
            snprintf(date, sizeof date, "%.*s", (int)ncref_min(var->shape[1], sizeof date - 1),
                     (char *)values + step * var->shape[1]);
        } else {
            const int32_t *flag = (int32_t *)values + step * var->shape[1] * 2;
            snprintf(date, sizeof date, "%d-1-1 %06d", flag[0] / 1000, flag[1]);
            days = flag[0] % 1000;
        }
        if (!ncref_date_seconds(date, ncref_input_var_calendar(all->from), &steps->keys[step]))
            status = NCREF_FAIL(err, NCREF_ECLASH, "%s: \"%s\" in %s is not a date",
                                steps->input->name, date, var->name);
        steps->keys[step] += days * 86400;
    }
    ncref_values_free(values, var->type, steps->count);
    return status;
}

/* CDO's absolute times jump at each month's end, which would look like a gap. */
static int count_cdo_days(const struct ncref_join_input *input, long double *keys,
                          struct ncref_error *err)
{
    for (uint64_t step = 0; step < input->step_count; step++)
        if (!ncref_packed_date_seconds(keys[step], ncref_input_var_calendar(input->key),
                                       &keys[step]))
            return NCREF_FAIL(err, NCREF_ECLASH, "%s: %.15Lg in %s is not a date", input->name,
                              keys[step], input->key->var->name);
    return NC_NOERR;
}

static long double rounding_of(const struct ncref_input_steps *steps, const char *units)
{
    const struct ncref_input_var *key = steps->input->key;
    if (key->var->type != NC_FLOAT && key->var->type != NC_DOUBLE)
        return 0;
    struct ncref_rebase rebase;
    ncref_input_var_rebase(key, units, &rebase);
    long double origin = rebase.shift / rebase.divisor;
    long double size =
        fmaxl(fabsl(steps->keys[0] - origin), fabsl(steps->keys[steps->count - 1] - origin));
    return size * (key->var->type == NC_FLOAT ? FLT_EPSILON / 2 : DBL_EPSILON) +
           (ncref_units_are_time(units) ? PRINTED_TIME * rebase.factor / rebase.divisor : 0);
}

static int read_keys(void *context, size_t position, struct ncref_error *err)
{
    const struct reading *reading = context;
    struct ncref_input_steps *steps = &reading->axis->inputs[position];
    const struct ncref_join_input *input = steps->input;
    if (steps->count == 0)
        return NC_NOERR;
    const struct ncref_input_var *key = input->key;
    struct ncref_step_range all = {.from = key, .count = steps->count};
    if (key->holds_dates || key->var->rank == 3)
        return read_dates(steps, &all, err);
    const char *units = ncref_input_var_text(reading->model, "units");
    NCREF_TRY(ncref_input_var_check_units(key, reading->model, units, err));
    void *values;
    NCREF_TRY(ncref_range_read(&all, units ? units : "", &values, err));
    steps->keys = values;
    for (uint64_t step = 0; step < steps->count; step++)
        if (steps->keys[step] == NCREF_MISSING || !isfinite(steps->keys[step]))
            return NCREF_FAIL(err, NCREF_ECLASH, "%s: %s has no value at step %" PRIu64,
                              input->name, key->var->name, step);
    steps->rounding = rounding_of(steps, units);
    return units && strcmp(units, CDO_DAYS) == 0 ? count_cdo_days(input, steps->keys, err)
                                                 : NC_NOERR;
}

/* Counts the steps that repeat an earlier one. It stops at any other that does not rise, and
 * returns that step or the count. `highest` gets the highest key up to each step. */
static uint64_t find_repeats(const struct ncref_input_steps *of, long double *highest,
                             uint64_t *first, uint64_t *count)
{
    struct ncref_input_steps earlier = {.keys = highest};
    for (; earlier.count < of->count; earlier.count++) {
        uint64_t step = earlier.count;
        long double key = of->keys[step];
        highest[step] = step > 0 ? fmaxl(highest[step - 1], key) : key;
        if (step == 0 || key > highest[step - 1])
            continue;
        if (highest[ncref_steps_search(&earlier, key)] != key)
            break;
        *first = (*count)++ == 0 ? step : *first;
    }
    return earlier.count;
}

/* Keeps the first or the last run through the same times. A step that is left out gets the key of
 * one that stays, so that the keys can still be searched. */
static void leave_out_repeats(const struct ncref_input_steps *of, bool keeps_last)
{
    for (uint64_t i = 1; i < of->count; i++) {
        uint64_t step = keeps_last ? of->count - 1 - i : i;
        long double kept = of->keys[keeps_last ? step + 1 : step - 1];
        if (keeps_last ? of->keys[step] < kept : of->keys[step] > kept)
            continue;
        of->keys[step] = kept;
        of->places[step] = NCREF_NOWHERE;
    }
}

/* An axis may also run downwards, as pressure and latitude often do. The first input with two
 * different steps gives the direction. */
static int make_ascending(const struct ncref_axis *axis, enum ncref_overlap overlap,
                          struct ncref_error *err)
{
    const struct ncref_input_steps *end = axis->inputs + axis->count;
    const struct ncref_input_steps *guide = axis->inputs;
    long double rise = 0;
    for (const struct ncref_input_steps *of = axis->inputs; of < end && rise == 0; guide = of++)
        for (uint64_t step = 1; step < of->count && rise == 0; step++)
            rise = of->keys[step] - of->keys[0];
    for (const struct ncref_input_steps *of = axis->inputs; of < end; of++) {
        for (uint64_t step = 0; step < of->count && rise < 0; step++)
            of->keys[step] = -of->keys[step];
        long double *highest = calloc(of->count + 1, sizeof *highest);
        if (!highest)
            return NCREF_FAIL_MEMORY(err);
        uint64_t first = 0;
        uint64_t repeats = 0;
        uint64_t stop = find_repeats(of, highest, &first, &repeats);
        free(highest);
        if (stop < of->count)
            return NCREF_FAIL(err, NCREF_ECLASH,
                              "%s: %s does not %s at step %" PRIu64
                              " as it does at the start of %s",
                              of->input->name, axis->key_name, rise < 0 ? "fall" : "rise", stop,
                              guide->input->name);
        if (repeats > 0 && overlap == NCREF_OVERLAP_REFUSE)
            NCREF_TRY(ncref_obstacles_add(
                axis->obstacles,
                NCREF_FAIL(err, NCREF_ECLASH,
                           "%s: %s repeats itself at step %" PRIu64 " (%" PRIu64 " of %" PRIu64
                           " steps do): choose with --overlap first or --overlap last",
                           of->input->name, axis->key_name, first, repeats, of->count),
                err));
        leave_out_repeats(of, overlap == NCREF_OVERLAP_LAST);
    }
    return NC_NOERR;
}

/* Unless its rules say where, an input starts after all others that have any of its variables.
 * `ends` maps a variable's path to the highest key that it has so far. */
static int count_steps(struct ncref_input_steps *steps, struct ncref_map *ends,
                       struct ncref_error *err)
{
    const struct ncref_join_input *input = steps->input;
    steps->keys = calloc(steps->count, sizeof *steps->keys);
    if (!steps->keys)
        return NCREF_FAIL_MEMORY(err);
    bool follows = input->rules.start == NCREF_NOWHERE;
    long double start = follows ? 0 : (long double)input->rules.start;
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        const struct ncref_input_var *from = &input->vars[i];
        const long double *end = ncref_map_get(ends, from->path);
        if (from->axis >= 0 && end && follows)
            start = fmaxl(start, *end + 1);
        if (from->axis >= 0 && (!end || *end < start + (long double)steps->count))
            NCREF_TRY(ncref_map_put(ends, from->path, &steps->keys[steps->count - 1], err));
    }
    for (uint64_t step = 0; step < steps->count; step++)
        steps->keys[step] = start + (long double)step;
    return NC_NOERR;
}

static int count_all_steps(const struct ncref_axis *axis, struct ncref_error *err)
{
    struct ncref_map ends = {0};
    int status = NC_NOERR;
    for (int follows = 0; follows < 2; follows++) /* first the inputs that have a start */
        for (size_t i = 0; i < axis->count && status == NC_NOERR; i++)
            if (axis->inputs[i].count > 0 &&
                follows == (axis->inputs[i].input->rules.start == NCREF_NOWHERE))
                status = count_steps(&axis->inputs[i], &ends, err);
    ncref_map_reset(&ends, NULL);
    return status;
}

static const char *key_name(const struct ncref_join_input *input)
{
    return input->key ? input->key->var->name : "";
}

/* All inputs with steps must be ordered by the same variable. */
static int find_keys(struct ncref_axis *axis, enum ncref_overlap overlap, struct ncref_error *err)
{
    const struct ncref_join_input *first = NULL;
    for (size_t i = 0; i < axis->count; i++) {
        const struct ncref_join_input *input = axis->inputs[i].input;
        if (input->step_count == 0)
            continue;
        first = first ? first : input;
        const struct ncref_join_input *with = first->key ? first : input;
        if (strcmp(key_name(input), key_name(first)) != 0)
            return NCREF_FAIL(err, NCREF_ECLASH, "%s has %s to order it by, and %s has not",
                              with->name, key_name(with),
                              with == first ? input->name : first->name);
    }
    if (!first || !first->key)
        return count_all_steps(axis, err);
    axis->key_name = key_name(first);
    struct reading reading = {axis, first->key};
    NCREF_TRY(ncref_read_in_parallel(axis->count, read_keys, &reading, err));
    return make_ascending(axis, overlap, err);
}

/* Without keys, a join can still find what else is in its way. An append cannot tell what stays. */
static int go_on_unordered(struct ncref_axis *axis, int status, struct ncref_error *err)
{
    NCREF_TRY(axis->inputs->input->rules.is_template
                  ? status
                  : ncref_obstacles_add(axis->obstacles, status, err));
    axis->is_unordered = true;
    axis->key_name = NULL;
    for (size_t i = 0; i < axis->count; i++) {
        free(axis->inputs[i].keys);
        axis->inputs[i].keys = NULL;
        axis->inputs[i].rounding = 0;
    }
    return count_all_steps(axis, err);
}

/* How far rounding may part the same time in two inputs, if they differ in type or units. */
static long double most_rounding(const struct ncref_axis *axis)
{
    const struct ncref_input_var *first = NULL;
    long double most = 0;
    bool differ = false;
    for (const struct ncref_input_steps *of = axis->inputs; of < axis->inputs + axis->count; of++) {
        const struct ncref_input_var *key = of->input->key;
        if (!key || of->count == 0)
            continue;
        first = first ? first : key;
        struct ncref_rebase rebase;
        ncref_input_var_rebase(key, ncref_input_var_text(first, "units"), &rebase);
        differ |= key->var->type != first->var->type || rebase.shift != 0 ||
                  rebase.factor != rebase.divisor;
        most = fmaxl(most, of->rounding);
    }
    return differ ? 2 * most : 0;
}

int ncref_axis_read_keys(const struct ncref_join_inputs *inputs,
                         const struct ncref_join_options *options, struct ncref_axis *axis,
                         struct ncref_error *err)
{
    axis->name = inputs->dim_name;
    axis->inputs = calloc(inputs->count, sizeof *axis->inputs);
    axis->ordered = calloc(inputs->count, sizeof(struct ncref_input_steps *));
    if (!axis->inputs || !axis->ordered)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < inputs->count; i++) {
        struct ncref_input_steps *steps = axis->ordered[axis->count++] = &axis->inputs[i];
        *steps = (struct ncref_input_steps){&inputs->items[i], inputs->items[i].step_count,
                                            .shortest = INFINITY};
        steps->places = calloc(steps->count + 1, sizeof *steps->places);
        if (!steps->places)
            return NCREF_FAIL_MEMORY(err);
    }
    int status = find_keys(axis, options->overlap, err);
    if (status != NC_NOERR)
        NCREF_TRY(go_on_unordered(axis, status, err));
    long double shortest = INFINITY;
    for (struct ncref_input_steps *of = axis->inputs; of < axis->inputs + axis->count; of++) {
        for (uint64_t step = 1; step < of->count; step++)
            if (of->keys[step] > of->keys[step - 1])
                of->shortest = fminl(of->shortest, of->keys[step] - of->keys[step - 1]);
        shortest = fminl(shortest, of->shortest);
    }
    axis->tolerance = isinf(shortest) ? 0 : shortest * fmaxl(SAME_STEP, options->tolerance);
    axis->tolerance = fmaxl(axis->tolerance, fminl(most_rounding(axis), shortest / 4));
    return NC_NOERR;
}

void ncref_axis_reset(struct ncref_axis *axis)
{
    for (size_t i = 0; i < axis->count; i++) {
        free(axis->inputs[i].keys);
        free(axis->inputs[i].places);
    }
    free(axis->inputs);
    free(axis->ordered);
}

uint64_t ncref_steps_search(const struct ncref_input_steps *steps, long double key)
{
    uint64_t low = 0;
    for (uint64_t high = steps->count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (steps->keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ncref_steps_leave_out(const struct ncref_input_steps *steps, long double low, long double high)
{
    for (uint64_t i = ncref_steps_search(steps, low); i < steps->count && steps->keys[i] <= high;
         i++)
        steps->places[i] = NCREF_NOWHERE;
}

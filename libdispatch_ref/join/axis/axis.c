/* The place of each step on the axis, and the gaps between them. */
#include "join/axis/axis.h"

#include "model/calendar.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Months differ in length by up to this share. */
#define REGULAR_STEP 0.15L

struct step {
    long double key;
    const struct ncref_input_steps *of;
    uint64_t local; /* in the input */
};

static int by_key(const void *left, const void *right)
{
    const struct step *a = left;
    const struct step *b = right;
    return a->key != b->key ? NCREF_ORDER(a->key, b->key) : NCREF_ORDER(a->of, b->of);
}

static int by_size(const void *left, const void *right)
{
    return NCREF_ORDER(*(const long double *)left, *(const long double *)right);
}

/* Whether an input goes from the place before to this one, so that there is no seam between. */
static bool continues(const struct step *step)
{
    const uint64_t *places = step->of->places;
    return step->local > 0 && places[step->local - 1] != NCREF_NOWHERE &&
           places[step->local - 1] + 1 == places[step->local];
}

/* Places the sorted steps, and leaves one for each place, one that `continues` if any does. */
static size_t place_steps(struct step *steps, size_t count, long double tolerance)
{
    size_t placed = 0;
    for (size_t i = 0; i < count; i++) {
        struct step step = steps[i];
        bool is_new = placed == 0 || step.key - steps[placed - 1].key > tolerance;
        placed += is_new;
        step.of->places[step.local] = placed - 1;
        if (is_new || (continues(&step) && !continues(&steps[placed - 1])))
            steps[placed - 1] = step;
    }
    return placed;
}

static long double stride_to(const struct step *steps, size_t place)
{
    return steps[place].key - steps[place - 1].key;
}

/* The axis's usual step, or 0 if it is not regular: nearly all steps are the usual one, or at least
 * half are and the rest are multiples of it. */
static long double usual_stride(const struct step *steps, size_t count, long double *strides)
{
    size_t total = count - 1;
    for (size_t i = 0; i < total; i++)
        strides[i] = stride_to(steps, i + 1);
    qsort(strides, total, sizeof *strides, by_size);
    long double usual = strides[(total - 1) / 2];
    size_t regular = 0;
    size_t multiples = 0;
    for (size_t i = 0; i < total; i++) {
        long double ratio = strides[i] / usual;
        long double slack = fminl(REGULAR_STEP * roundl(ratio), 0.4L);
        regular += fabsl(ratio - 1) <= REGULAR_STEP;
        multiples += fabsl(ratio - roundl(ratio)) <= slack;
    }
    return 10 * regular >= 9 * total || (2 * regular >= total && multiples == total) ? usual : 0;
}

/* A step inside an input beside the seam, which shows a frequency that changes there. */
static long double stride_beside(const struct step *steps, size_t count, size_t place)
{
    return place > 0 && place < count && continues(&steps[place]) ? stride_to(steps, place) : 0;
}

/* Only the seams between inputs count: a gap inside a source is that source's own. */
static int check_gaps(const char *name, const struct step *steps, size_t count,
                      struct ncref_error *err)
{
    long double *strides = calloc(count, sizeof *strides);
    if (!strides)
        return NCREF_FAIL_MEMORY(err);
    long double usual = usual_stride(steps, count, strides);
    free(strides);
    size_t gaps = 0;
    size_t first = 0;
    long double missing = 0;
    for (size_t place = count - 1; usual > 0 && place > 0; place--) {
        long double expected = fmaxl(usual, fmaxl(stride_beside(steps, count, place - 1),
                                                  stride_beside(steps, count, place + 1)));
        if (continues(&steps[place]) || stride_to(steps, place) < NCREF_GAP_STEPS * expected)
            continue;
        gaps++;
        first = place;
        missing = fmaxl(roundl(stride_to(steps, place) / expected) - 1, 1);
    }
    if (gaps == 0)
        return NC_NOERR;
    char more[48] = "";
    if (gaps > 1)
        snprintf(more, sizeof more, ", and %zu more after it", gaps - 1);
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s has a gap between %s and %s (about %.0Lf missing)%s: add the missing "
                      "files, or --allow-gaps",
                      name, steps[first - 1].of->input->name, steps[first].of->input->name, missing,
                      more);
}

/* Turns keys into seconds if all are dates of the form YYYYMM, YYYYMMDD or YYYYMMDDHH. */
static bool unpack_dates(struct step *steps, size_t count)
{
    const struct ncref_input_var *key = steps->of->input->key;
    long double first = fabsl(steps->key);
    if (key->holds_dates || ncref_units_are_time(ncref_input_var_text(key, "units")))
        return false;
    for (struct step *step = steps; step < steps + count; step++) {
        long double packed = fabsl(step->key);
        if (first >= 1e9L)
            packed = floorl(packed / 100) + fmodl(packed, 100) / 24;
        else if (first < 1e6L)
            packed = packed * 100 + 1;
        long double seconds;
        if (packed < 1e7L || packed >= 1e8L ||
            !ncref_packed_date_seconds(packed, ncref_input_var_calendar(key), &seconds))
            return false;
        step->key = copysignl(seconds, step->key);
    }
    return true;
}

static int by_start(const void *left, const void *right)
{
    const struct ncref_input_steps *a = *(struct ncref_input_steps *const *)left;
    const struct ncref_input_steps *b = *(struct ncref_input_steps *const *)right;
    int order = NCREF_ORDER(b->input->rules.is_template, a->input->rules.is_template);
    if (order == 0)
        order = NCREF_ORDER(a->count == 0, b->count == 0);
    if (order == 0 && a->count > 0)
        order = NCREF_ORDER(a->keys[0], b->keys[0]);
    return order != 0 ? order : NCREF_ORDER(a, b);
}

/* Lists by key the steps that are to get a place, and returns their number. */
static size_t list_steps(const struct ncref_axis *axis, struct step *steps)
{
    size_t count = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < axis->count; i++) {
        const struct ncref_input_steps *of = axis->ordered[i];
        for (uint64_t local = 0; local < of->count; local++) {
            if (of->places[local] == NCREF_NOWHERE)
                continue;
            is_sorted &= count == 0 || steps[count - 1].key <= of->keys[local];
            steps[count++] = (struct step){of->keys[local], of, local};
        }
    }
    if (!is_sorted)
        qsort(steps, count, sizeof *steps, by_key);
    return count;
}

int ncref_axis_place(struct ncref_axis *axis, const struct ncref_join_options *options,
                     struct ncref_error *err)
{
    qsort(axis->ordered, axis->count, sizeof(struct ncref_input_steps *), by_start);
    NCREF_TRY(ncref_axis_settle_overlaps(axis, options->overlap, err));
    const struct ncref_join_input *last = axis->inputs[axis->count - 1].input;
    struct step *steps = calloc(last->steps_before + last->step_count + 1, sizeof *steps);
    if (!steps)
        return NCREF_FAIL_MEMORY(err);
    axis->length = place_steps(steps, list_steps(axis, steps), axis->tolerance);
    int status = axis->key_name && !options->allow_gaps && axis->length > 2
                     ? check_gaps(axis->key_name, steps, axis->length, err)
                     : NC_NOERR;
    /* From 20000131 to 20000201 is no gap. */
    if (status == NCREF_ECLASH && unpack_dates(steps, axis->length))
        status = check_gaps(axis->key_name, steps, axis->length, err);
    free(steps);
    return ncref_obstacles_add(axis->obstacles, status, err);
}

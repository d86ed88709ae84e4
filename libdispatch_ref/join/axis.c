/* The joined axis: each step's place on it, and its gaps. */
#include "join/plan.h"

#include <math.h>
#include <stdlib.h>

/* Months differ in length by up to this share. */
#define REGULAR_STEP 0.15L

struct step {
    long double key;
    struct ncref_input_set *input;
    uint64_t local;
};

static int by_key(const void *left, const void *right)
{
    const struct step *a = left;
    const struct step *b = right;
    return a->key != b->key ? NCREF_ORDER(a->key, b->key)
                            : NCREF_ORDER(a->input->given, b->input->given);
}

static int by_size(const void *left, const void *right)
{
    return NCREF_ORDER(*(const long double *)left, *(const long double *)right);
}

/* Whether an input goes from the place before to this one, so that there is no seam between. */
static bool continues(const struct step *step)
{
    const uint64_t *places = step->input->places;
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
        step.input->places[step.local] = placed - 1;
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

/* Only seams count: a gap inside a source is that source's own. */
static int check_gaps(const struct ncref_plan *plan, const struct step *steps, size_t count)
{
    if (!plan->key_name || plan->options->allow_gaps || count < 3)
        return NC_NOERR;
    long double *strides = calloc(count, sizeof *strides);
    if (!strides)
        return NCREF_FAIL_MEMORY(plan->err);
    long double usual = usual_stride(steps, count, strides);
    free(strides);
    for (size_t place = 1; usual > 0 && place < count; place++) {
        long double expected = fmaxl(usual, fmaxl(stride_beside(steps, count, place - 1),
                                                  stride_beside(steps, count, place + 1)));
        if (continues(&steps[place]) || stride_to(steps, place) < NCREF_GAP_STEPS * expected)
            continue;
        return NCREF_FAIL(plan->err, NCREF_ECLASH,
                          "%s has a gap between %s and %s (about %.0Lf missing): add the missing "
                          "files, or --allow-gaps",
                          plan->key_name, steps[place - 1].input->name, steps[place].input->name,
                          fmaxl(roundl(stride_to(steps, place) / expected) - 1, 1));
    }
    return NC_NOERR;
}

int ncref_plan_axis(struct ncref_plan *plan)
{
    size_t most_steps = 0;
    for (size_t i = 0; i < plan->input_count; i++)
        most_steps += plan->inputs[i].step_count;
    struct step *steps = calloc(most_steps + 1, sizeof *steps);
    if (!steps)
        return NCREF_FAIL_MEMORY(plan->err);
    size_t count = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < plan->input_count; i++) {
        struct ncref_input_set *input = plan->ordered[i];
        for (uint64_t local = 0; local < input->step_count; local++) {
            if (input->is_base && ncref_step_is_outdated(input, local))
                input->places[local] = NCREF_NOWHERE;
            if (input->places[local] == NCREF_NOWHERE)
                continue;
            is_sorted &= count == 0 || steps[count - 1].key <= input->keys[local];
            steps[count++] = (struct step){input->keys[local], input, local};
        }
    }
    if (!is_sorted)
        qsort(steps, count, sizeof *steps, by_key);
    plan->step_count = place_steps(steps, count, plan->tolerance);
    int status = check_gaps(plan, steps, plan->step_count);
    free(steps);
    return status;
}

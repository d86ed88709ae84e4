/* The joined axis: the order of the inputs, their overlaps and gaps, and each step's place. */
#include "join/plan.h"

#include <math.h>
#include <stdlib.h>

/* Keys closer than this share of the shortest step are one, since rebasing rounds. */
#define SAME_STEP 1e-3L
/* Months differ in length by up to this share. */
#define REGULAR_STEP 0.15L
#define GAP_STEPS 1.5L

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

struct step {
    long double key;
    struct ncref_input_set *input;
    uint64_t local;
};

static long double last_key(const struct ncref_input_set *input)
{
    return input->keys[input->step_count - 1];
}

static int by_start(const void *left, const void *right)
{
    const struct ncref_input_set *a = *(struct ncref_input_set *const *)left;
    const struct ncref_input_set *b = *(struct ncref_input_set *const *)right;
    if (a->is_base != b->is_base || !a->keys != !b->keys)
        return a->is_base != b->is_base ? ORDER(b->is_base, a->is_base) : ORDER(!a->keys, !b->keys);
    if (a->keys && a->keys[0] != b->keys[0])
        return ORDER(a->keys[0], b->keys[0]);
    return ORDER(a->given, b->given);
}

static int by_family(const void *left, const void *right)
{
    uint64_t a = (*(struct ncref_input_set *const *)left)->family;
    uint64_t b = (*(struct ncref_input_set *const *)right)->family;
    return a != b ? ORDER(a, b) : by_start(left, right);
}

static int by_key(const void *left, const void *right)
{
    const struct step *a = left;
    const struct step *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->input->given, b->input->given);
}

static int by_size(const void *left, const void *right)
{
    return ORDER(*(const long double *)left, *(const long double *)right);
}

static long double shortest_stride(const struct ncref_input_set *input)
{
    long double shortest = INFINITY;
    for (uint64_t step = 1; step < input->step_count; step++)
        shortest = fminl(shortest, input->keys[step] - input->keys[step - 1]);
    return shortest;
}

static long double find_tolerance(const struct ncref_plan *plan)
{
    long double shortest = INFINITY;
    for (size_t i = 0; i < plan->input_count; i++)
        shortest = fminl(shortest, shortest_stride(&plan->inputs[i]));
    return isinf(shortest) ? 0 : shortest * SAME_STEP;
}

int ncref_fail_overlap(const struct ncref_plan *plan, const struct ncref_input_set *a,
                       const struct ncref_input_set *b)
{
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "%s and %s overlap along %s: choose with --overlap first or --overlap last",
                      a->name, b->name, plan->dim_name);
}

/* Of inputs in order, each keeps only what lies after all those before it. */
static int prefer_first(const struct ncref_plan *plan, struct ncref_input_set **inputs,
                        size_t count, long double tolerance)
{
    const struct ncref_input_set *furthest = inputs[0];
    for (size_t i = 1; i < count; i++) {
        struct ncref_input_set *input = inputs[i];
        long double reached = last_key(furthest) + tolerance;
        if (input->keys[0] <= reached && plan->options->overlap == NCREF_OVERLAP_REFUSE)
            return ncref_fail_overlap(plan, furthest, input);
        for (uint64_t step = 0; step < input->step_count && input->keys[step] <= reached; step++)
            input->places[step] = NCREF_NOWHERE;
        furthest = last_key(input) > last_key(furthest) ? input : furthest;
    }
    return NC_NOERR;
}

/* Each keeps only what lies outside all those after it. They form a stack of separate spans, the
 * earliest on top. */
static int prefer_last(const struct ncref_plan *plan, struct ncref_input_set **inputs, size_t count,
                       long double tolerance)
{
    struct span {
        long double low, high;
    } *covered = calloc(count, sizeof *covered);
    if (!covered)
        return NCREF_FAIL_MEMORY(plan->err);
    size_t depth = 0;
    for (size_t i = count; i-- > 0;) {
        struct ncref_input_set *input = inputs[i];
        struct span own = {input->keys[0] - tolerance, last_key(input) + tolerance};
        uint64_t step = 0;
        for (; depth > 0 && covered[depth - 1].low <= own.high; depth--) {
            struct span later = covered[depth - 1];
            for (; step < input->step_count && input->keys[step] <= later.high; step++)
                input->places[step] = input->keys[step] >= later.low ? NCREF_NOWHERE : 0;
            own.high = fmaxl(own.high, later.high);
        }
        covered[depth++] = own;
    }
    free(covered);
    return NC_NOERR;
}

/* Inputs with the same variables must not overlap at all. Others are settled by the variable. */
static int settle_overlaps(struct ncref_plan *plan, long double tolerance)
{
    struct ncref_input_set **inputs = plan->ordered;
    size_t count = 0;
    /* Changed files have had their contests, whose outcome the base remembers. */
    bool refuses = plan->options->overlap == NCREF_OVERLAP_REFUSE;
    for (struct ncref_input_set *input = plan->inputs; input < plan->inputs + plan->input_count;
         input++)
        if (!input->is_base && input->keys && (refuses || !input->is_changed))
            inputs[count++] = input;
    qsort(inputs, count, sizeof(struct ncref_input_set *), by_family);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && inputs[end]->family == inputs[first]->family)
            end++;
        NCREF_TRY((plan->options->overlap == NCREF_OVERLAP_LAST ? prefer_last : prefer_first)(
            plan, inputs + first, end - first, tolerance));
    }
    return NC_NOERR;
}

/* The first of an input's steps whose key is not below `key`. */
static uint64_t step_from(const struct ncref_input_set *input, long double key)
{
    uint64_t low = 0;
    for (uint64_t high = input->step_count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (input->keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* What the base has in a gap of the input stays. */
static void displace_base(struct ncref_input_set *base, const struct ncref_input_set *input,
                          long double tolerance)
{
    long double longest = GAP_STEPS * shortest_stride(input);
    for (uint64_t own = 0; own < input->step_count; own++) {
        long double key = input->keys[own];
        bool goes_on = own + 1 < input->step_count && input->keys[own + 1] - key < longest;
        long double end = (goes_on ? input->keys[own + 1] : key) + tolerance;
        for (uint64_t step = step_from(base, key - tolerance);
             step < base->step_count && base->keys[step] <= end; step++)
            base->places[step] = NCREF_NOWHERE;
    }
}

uint64_t ncref_base_step_at(const struct ncref_plan *plan, long double key)
{
    const struct ncref_input_set *base = &plan->inputs[0];
    uint64_t step = step_from(base, key - plan->tolerance);
    return step < base->step_count && base->keys[step] <= key + plan->tolerance ? step
                                                                                : NCREF_NOWHERE;
}

/* Whether a file other than `input` had this step of the base, and still reaches it. */
static bool is_held_by_other(const struct ncref_plan *plan, const struct ncref_input_set **heirs,
                             const struct ncref_input_set *input, uint64_t step)
{
    const struct ncref_input_set *base = &plan->inputs[0];
    const struct ncref_input_set *heir = heirs[step];
    long double key = base->keys[step];
    return base->evidence[step] & NCREF_FROM_SOUND_FILE ||
           (heir && heir != input && heir->keys && heir->keys[0] - plan->tolerance <= key &&
            key <= last_key(heir) + plan->tolerance);
}

/* Takes out the steps that fall between two of another file, or of two files that leave no gap. */
static void yield_to_base(const struct ncref_plan *plan, const struct ncref_input_set **heirs,
                          struct ncref_input_set *input)
{
    const struct ncref_input_set *base = &plan->inputs[0];
    long double least_gap = input->step_count > 1 ? GAP_STEPS * shortest_stride(input) : 0;
    for (uint64_t step = 0; step < input->step_count; step++) {
        uint64_t next = step_from(base, input->keys[step]);
        if (next == 0 || next == base->step_count ||
            ncref_base_step_at(plan, input->keys[step]) != NCREF_NOWHERE ||
            !is_held_by_other(plan, heirs, input, next - 1) ||
            !is_held_by_other(plan, heirs, input, next))
            continue;
        if (base->evidence[next] & NCREF_AMID_FILE ||
            base->keys[next] - base->keys[next - 1] < least_gap)
            input->places[step] = NCREF_NOWHERE;
    }
}

/* Steps that coincide are settled by the variable. This keeps the others from interleaving. */
static int settle_with_base(const struct ncref_plan *plan, long double tolerance)
{
    struct ncref_input_set *base = &plan->inputs[0];
    enum ncref_overlap overlap = plan->options->overlap;
    if (!base->is_base || !base->keys || overlap == NCREF_OVERLAP_REFUSE)
        return NC_NOERR;
    const struct ncref_input_set **heirs;
    int status = ncref_origins_find_heirs(plan, NULL, &heirs);
    for (size_t i = 1; i < plan->input_count && status == NC_NOERR; i++) {
        struct ncref_input_set *input = &plan->inputs[i];
        if (!input->keys || input->family != base->family)
            continue;
        if (overlap == NCREF_OVERLAP_LAST && !input->is_changed)
            displace_base(base, input, tolerance);
        else
            yield_to_base(plan, heirs, input);
    }
    free(heirs);
    return status;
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
        if (continues(&steps[place]) || stride_to(steps, place) < GAP_STEPS * expected)
            continue;
        return NCREF_FAIL(plan->err, NCREF_ECLASH,
                          "%s has a gap between %s and %s (about %.0Lf missing): add the missing "
                          "files, or --allow-gaps",
                          plan->key_name, steps[place - 1].input->name, steps[place].input->name,
                          fmaxl(roundl(stride_to(steps, place) / expected) - 1, 1));
    }
    return NC_NOERR;
}

static int form_axis(struct ncref_plan *plan, size_t most_steps, long double tolerance)
{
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
    plan->step_count = place_steps(steps, count, tolerance);
    int status = check_gaps(plan, steps, plan->step_count);
    free(steps);
    return status;
}

int ncref_plan_axis(struct ncref_plan *plan)
{
    size_t most_steps = 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        struct ncref_input_set *input = &plan->inputs[i];
        input->places = calloc(input->step_count + 1, sizeof *input->places);
        if (!input->places)
            return NCREF_FAIL_MEMORY(plan->err);
        most_steps += input->step_count;
    }
    long double tolerance = plan->tolerance = find_tolerance(plan);
    NCREF_TRY(settle_overlaps(plan, tolerance));
    NCREF_TRY(settle_with_base(plan, tolerance));
    for (size_t i = 0; i < plan->input_count; i++)
        plan->ordered[i] = &plan->inputs[i];
    qsort(plan->ordered, plan->input_count, sizeof(struct ncref_input_set *), by_start);
    return form_axis(plan, most_steps, tolerance);
}

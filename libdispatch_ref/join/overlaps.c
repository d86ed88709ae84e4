/* The order of the inputs, and the steps that each gives up where they overlap. */
#include "join/plan.h"

#include <math.h>
#include <stdlib.h>

/* Keys closer than this share of the shortest step are one, since rebasing rounds. */
#define SAME_STEP 1e-3L

/* Of keys, with both ends. */
struct span {
    long double low, high;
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
        return a->is_base != b->is_base ? NCREF_ORDER(b->is_base, a->is_base)
                                        : NCREF_ORDER(!a->keys, !b->keys);
    if (a->keys && a->keys[0] != b->keys[0])
        return NCREF_ORDER(a->keys[0], b->keys[0]);
    return NCREF_ORDER(a->given, b->given);
}

static int by_family(const void *left, const void *right)
{
    uint64_t a = (*(struct ncref_input_set *const *)left)->family;
    uint64_t b = (*(struct ncref_input_set *const *)right)->family;
    return a != b ? NCREF_ORDER(a, b) : by_start(left, right);
}

static int by_low(const void *left, const void *right)
{
    return NCREF_ORDER(((const struct span *)left)->low, ((const struct span *)right)->low);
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
                        size_t count)
{
    const struct ncref_input_set *furthest = inputs[0];
    for (size_t i = 1; i < count; i++) {
        struct ncref_input_set *input = inputs[i];
        long double reached = last_key(furthest) + plan->tolerance;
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
static int prefer_last(const struct ncref_plan *plan, struct ncref_input_set **inputs, size_t count)
{
    struct span *covered = calloc(count, sizeof *covered);
    if (!covered)
        return NCREF_FAIL_MEMORY(plan->err);
    size_t depth = 0;
    for (size_t i = count; i-- > 0;) {
        struct ncref_input_set *input = inputs[i];
        struct span own = {input->keys[0] - plan->tolerance, last_key(input) + plan->tolerance};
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
static int settle_overlaps(struct ncref_plan *plan)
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
            plan, inputs + first, end - first));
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

static bool displaces(const struct ncref_plan *plan, const struct ncref_input_set *input)
{
    return plan->options->overlap == NCREF_OVERLAP_LAST && !input->is_base && !input->is_changed &&
           input->keys && input->family == plan->inputs[0].family;
}

/* A span reaches from a step to the next, but not across a gap. Returns the end of the list. */
static struct span *add_spans(const struct ncref_input_set *input, long double tolerance,
                              struct span *span)
{
    long double longest = NCREF_GAP_STEPS * shortest_stride(input);
    for (uint64_t own = 0; own < input->step_count; own++) {
        long double key = input->keys[own];
        bool goes_on = own + 1 < input->step_count && input->keys[own + 1] - key < longest;
        *span++ =
            (struct span){key - tolerance, (goes_on ? input->keys[own + 1] : key) + tolerance};
    }
    return span;
}

/* Both ends of the spans ascend. */
static bool is_spanned(const struct span *spans, size_t count, long double key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (spans[middle].high < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && spans[low].low <= key;
}

/* New inputs take their spans from the base, and from the changed files that would refill them. */
static int displace_old_steps(const struct ncref_plan *plan)
{
    struct ncref_input_set *const inputs_end = plan->inputs + plan->input_count;
    size_t count = 0;
    for (const struct ncref_input_set *input = plan->inputs; input < inputs_end; input++)
        count += displaces(plan, input) ? input->step_count : 0;
    struct span *spans = calloc(count + 1, sizeof *spans);
    if (!spans)
        return NCREF_FAIL_MEMORY(plan->err);
    struct span *next = spans;
    for (const struct ncref_input_set *input = plan->inputs; input < inputs_end; input++)
        next = displaces(plan, input) ? add_spans(input, plan->tolerance, next) : next;
    qsort(spans, count, sizeof *spans, by_low);
    for (size_t i = 1; i < count; i++)
        spans[i].high = fmaxl(spans[i].high, spans[i - 1].high);
    for (struct ncref_input_set *old = plan->inputs; old < inputs_end; old++) {
        bool may_yield = (old->is_base || old->is_changed) && old->family == plan->inputs[0].family;
        for (uint64_t step = 0; may_yield && step < old->step_count; step++)
            if (is_spanned(spans, count, old->keys[step]))
                old->places[step] = NCREF_NOWHERE;
    }
    free(spans);
    return NC_NOERR;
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
    long double least_gap = input->step_count > 1 ? NCREF_GAP_STEPS * shortest_stride(input) : 0;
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
static int settle_with_base(const struct ncref_plan *plan)
{
    struct ncref_input_set *base = &plan->inputs[0];
    enum ncref_overlap overlap = plan->options->overlap;
    if (!base->is_base || !base->keys || overlap == NCREF_OVERLAP_REFUSE)
        return NC_NOERR;
    const struct ncref_input_set **heirs;
    int status = ncref_origins_find_heirs(plan, NULL, &heirs);
    for (size_t i = 1; i < plan->input_count && status == NC_NOERR; i++) {
        struct ncref_input_set *input = &plan->inputs[i];
        if (input->keys && input->family == base->family && !displaces(plan, input))
            yield_to_base(plan, heirs, input);
    }
    free(heirs);
    return status == NC_NOERR ? displace_old_steps(plan) : status;
}

int ncref_plan_overlaps(struct ncref_plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++) {
        struct ncref_input_set *input = &plan->inputs[i];
        input->places = calloc(input->step_count + 1, sizeof *input->places);
        if (!input->places)
            return NCREF_FAIL_MEMORY(plan->err);
    }
    plan->tolerance = find_tolerance(plan);
    NCREF_TRY(settle_overlaps(plan));
    NCREF_TRY(settle_with_base(plan));
    for (size_t i = 0; i < plan->input_count; i++)
        plan->ordered[i] = &plan->inputs[i];
    qsort(plan->ordered, plan->input_count, sizeof(struct ncref_input_set *), by_start);
    return NC_NOERR;
}

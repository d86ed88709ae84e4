/* Inputs that have the same variables, and whose spans of keys overlap. One gives up its steps
 * within the other's span, whether or not they coincide, so that two series are never interleaved.
 * Inputs with different variables are left to variables/ranges.c. */
#include "join/axis/axis.h"

#include <math.h>
#include <stdlib.h>

bool ncref_have_same_span(const struct ncref_axis *axis, const struct ncref_input_steps *a,
                          const struct ncref_input_steps *b)
{
    return a->count == b->count &&
           (a->count == 0 ||
            (fabsl(a->keys[0] - b->keys[0]) <= axis->tolerance &&
             fabsl(a->keys[a->count - 1] - b->keys[a->count - 1]) <= axis->tolerance));
}

int ncref_fail_overlap(const struct ncref_axis *axis, const struct ncref_join_input *a,
                       const struct ncref_join_input *b, struct ncref_error *err)
{
    axis->obstacles->has_overlap = true;
    const struct ncref_input_steps *steps = &axis->inputs[a->position];
    /* An append cannot add a dimension. */
    bool may_be_members = axis->key_name && !axis->inputs->input->rules.is_template;
    bool is_whole = may_be_members && ncref_have_same_span(axis, steps, &axis->inputs[b->position]);
    struct ncref_buf options = {0};
    if (may_be_members)
        ncref_axis_advise_members(axis, steps, is_whole, &options);
    if (options.data)
        ncref_error_set(err, NCREF_ECLASH,
                        "%s and %s overlap along %s, and their attributes tell the sources "
                        "apart: keep them all with%s",
                        a->name, b->name, axis->name, options.data);
    else
        ncref_error_set(
            err, NCREF_ECLASH,
            "%s and %s overlap along %s: %schoose with --overlap first or --overlap last", a->name,
            b->name, axis->name,
            is_whole ? "if they are members of an ensemble, keep both with --join "
                       "member=LABEL,...; else "
                     : "");
    ncref_buf_reset(&options);
    return NCREF_ECLASH;
}

/* An input's keys, widened by the tolerance. */
struct span {
    const struct ncref_input_steps *of;
    long double low, high;
};

static int by_names_then_start(const void *left, const void *right)
{
    const struct ncref_input_steps *a = ((const struct span *)left)->of;
    const struct ncref_input_steps *b = ((const struct span *)right)->of;
    int order = NCREF_ORDER(a->input->names_hash, b->input->names_hash);
    if (order == 0)
        order = NCREF_ORDER(a->keys[0], b->keys[0]);
    return order != 0 ? order : NCREF_ORDER(a, b);
}

/* Each input keeps only what lies beyond all that start before it. `is_settled` tells for an
 * overlap in part, and for a whole one, whether an option or an earlier obstacle has dealt with
 * that kind. */
static int prefer_first(const struct span *spans, size_t count, const struct ncref_axis *axis,
                        bool is_settled[2], struct ncref_error *err)
{
    const struct span *furthest = spans;
    for (const struct span *span = spans + 1; span < spans + count; span++) {
        bool *is_known = &is_settled[ncref_have_same_span(axis, furthest->of, span->of)];
        if (!*is_known && span->of->keys[0] <= furthest->high) {
            *is_known = true;
            int status = ncref_fail_overlap(axis, furthest->of->input, span->of->input, err);
            NCREF_TRY(ncref_obstacles_add(axis->obstacles, status, err));
        }
        ncref_steps_leave_out(span->of, furthest->low, furthest->high);
        furthest = span->high > furthest->high ? span : furthest;
    }
    return NC_NOERR;
}

/* Each input keeps only what lies outside all that start after it. Going backwards, the spans from
 * `later` on are what those inputs cover, merged so that they do not touch. */
static void prefer_last(struct span *spans, size_t count)
{
    size_t later = count;
    for (size_t i = count; i-- > 0;) {
        struct span own = spans[i];
        for (; later < count && spans[later].low <= own.high; later++) {
            ncref_steps_leave_out(own.of, spans[later].low, spans[later].high);
            own.high = fmaxl(own.high, spans[later].high);
        }
        spans[--later] = own;
    }
}

int ncref_axis_settle_overlaps(const struct ncref_axis *axis, enum ncref_overlap overlap,
                               struct ncref_error *err)
{
    struct span *spans = calloc(axis->count, sizeof *spans);
    if (!spans)
        return NCREF_FAIL_MEMORY(err);
    size_t count = 0;
    for (const struct ncref_input_steps *of = axis->inputs; of < axis->inputs + axis->count; of++)
        if (of->count > 0 && !of->input->rules.may_overlap)
            spans[count++] = (struct span){of, of->keys[0] - axis->tolerance,
                                           of->keys[of->count - 1] + axis->tolerance};
    qsort(spans, count, sizeof *spans, by_names_then_start);
    bool is_settled[] = {overlap != NCREF_OVERLAP_REFUSE, overlap != NCREF_OVERLAP_REFUSE};
    int status = NC_NOERR;
    for (size_t first = 0, end = 0; first < count && status == NC_NOERR; first = end) {
        uint64_t names = spans[first].of->input->names_hash;
        while (end < count && spans[end].of->input->names_hash == names)
            end++;
        if (overlap == NCREF_OVERLAP_LAST)
            prefer_last(spans + first, end - first);
        else
            status = prefer_first(spans + first, end - first, axis, is_settled, err);
    }
    free(spans);
    return status;
}

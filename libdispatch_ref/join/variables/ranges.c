#include "join/variables/ranges.h"

#include <stdlib.h>
#include <string.h>

/* One step of an input's variable. `from` is null for a gap. */
struct supplier {
    const struct ncref_input_var *from;
    uint64_t step;
};

struct chooser {
    const struct ncref_joined_var *joined;
    const struct ncref_axis *axis;
    const struct ncref_join_options *options;
    struct supplier *suppliers; /* for each step of the result */
    struct ncref_var_ranges *ranges;
    struct ncref_error *err;
};

static int priority_of(struct supplier supplier)
{
    return supplier.from ? ncref_input_var_priority(supplier.from, supplier.step)
                         : NCREF_PRIORITY_WITHDRAWN;
}

static bool extends(const struct ncref_step_range *range, struct supplier next)
{
    return range->from == next.from && (!next.from || range->first + range->count == next.step);
}

static int add_duplicate(const struct chooser *in, struct supplier first, struct supplier second,
                         uint64_t place)
{
    struct ncref_var_ranges *ranges = in->ranges;
    size_t count = ranges->duplicate_count;
    if (count > 0 && extends(&ranges->duplicates[count - 1].first, first) &&
        extends(&ranges->duplicates[count - 1].second, second)) {
        ranges->duplicates[count - 1].first.count++;
        ranges->duplicates[count - 1].second.count++;
        return NC_NOERR;
    }
    if (!NCREF_RESERVE(ranges->duplicates, ranges->duplicate_capacity, count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    ranges->duplicates[ranges->duplicate_count++] = (struct ncref_duplicate){
        {first.from, first.step, place, 1}, {second.from, second.step, place, 1}};
    return NC_NOERR;
}

/* Two inputs have the step, and must be equal there. */
static int share_step(const struct chooser *in, uint64_t place, struct supplier later)
{
    struct supplier *earlier = &in->suppliers[place];
    NCREF_TRY(add_duplicate(in, *earlier, later, place));
    if (earlier->from->input->rules.is_template) /* it may have had only fill to show */
        *earlier = later;
    return NC_NOERR;
}

/* Decides between two inputs of equal priority. Without --overlap, only small variables may be in
 * both, as times and bounds are in the files of different variables, and they must be equal. */
static int break_tie(const struct chooser *in, uint64_t place, struct supplier later)
{
    struct supplier *earlier = &in->suppliers[place];
    const struct ncref_join_input *input = earlier->from->input;
    if (in->options->overlap == NCREF_OVERLAP_LAST)
        *earlier = later;
    if (in->options->overlap != NCREF_OVERLAP_REFUSE || earlier->from == input->key)
        return NC_NOERR;
    if (!in->joined->has_small_steps) {
        in->axis->obstacles->has_fixed_clash |= earlier->from->follows;
        return ncref_fail_overlap(in->axis, input, later.from->input, in->err);
    }
    return share_step(in, place, later);
}

/* What follows the files of two variables describes both, so neither file can win. In a set it may
 * have gained the dimension earlier. */
static bool describes_both(struct supplier earlier, struct supplier later)
{
    return priority_of(earlier) > NCREF_PRIORITY_EMPTY && later.from->follows &&
           (earlier.from->follows || earlier.from->input->rules.is_template) &&
           earlier.from->input->names_hash != later.from->input->names_hash;
}

static int offer_steps(const struct chooser *in, const struct ncref_input_var *from)
{
    const uint64_t *places = in->axis->inputs[from->input->position].places;
    for (uint64_t step = 0; step < from->input->step_count; step++) {
        struct supplier offer = {from, step};
        if (places[step] == NCREF_NOWHERE || priority_of(offer) == NCREF_PRIORITY_WITHDRAWN)
            continue;
        int lead = priority_of(offer) - priority_of(in->suppliers[places[step]]);
        if (describes_both(in->suppliers[places[step]], offer))
            NCREF_TRY(share_step(in, places[step], offer));
        else if (lead > 0)
            in->suppliers[places[step]] = offer;
        else if (lead == 0)
            NCREF_TRY(break_tie(in, places[step], offer));
    }
    return NC_NOERR;
}

static int add_step(const struct chooser *in, struct supplier supplier, uint64_t place)
{
    struct ncref_var_ranges *ranges = in->ranges;
    if (ranges->count > 0 && extends(&ranges->items[ranges->count - 1], supplier)) {
        ranges->items[ranges->count - 1].count++;
        return NC_NOERR;
    }
    if (!NCREF_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    ranges->items[ranges->count++] =
        (struct ncref_step_range){supplier.from, supplier.step, place, 1};
    return NC_NOERR;
}

static int fail_missing(const struct chooser *in, uint64_t place)
{
    const struct ncref_axis *axis = in->axis;
    const char *lacking = axis->ordered[0]->input->name;
    for (size_t i = 0; i < axis->count; i++)
        for (uint64_t step = 0; step < axis->ordered[i]->count; step++)
            lacking =
                axis->ordered[i]->places[step] == place ? axis->ordered[i]->input->name : lacking;
    return NCREF_FAIL(in->err, NCREF_ECLASH,
                      "%s, which %s has, is missing where %s lies along %s: add its files, fill "
                      "it with --allow-gaps, or --drop it",
                      in->joined->name, in->joined->inputs[0]->input->name, lacking, axis->name);
}

/* Fails if another input's values lie between the range and its own input's step before it. The two
 * inputs then overlap, although none of their steps coincide. */
static int check_interleaving(const struct chooser *in, const struct ncref_step_range *range)
{
    const struct ncref_join_input *input = range->from->input;
    if (range->first == 0 || input->rules.may_overlap)
        return NC_NOERR;
    uint64_t before = in->axis->inputs[input->position].places[range->first - 1];
    if (before == NCREF_NOWHERE || before + 1 == range->start)
        return NC_NOERR;
    struct supplier between = in->suppliers[range->start - 1];
    return between.from && priority_of(between) != NCREF_PRIORITY_EMPTY
               ? ncref_fail_overlap(in->axis, between.from->input, input, in->err)
               : NC_NOERR;
}

static int choose_steps(const struct chooser *in)
{
    for (size_t i = 0; i < in->joined->count; i++)
        NCREF_TRY(offer_steps(in, in->joined->inputs[i]));
    for (uint64_t place = 0; place < in->axis->length; place++)
        NCREF_TRY(add_step(in, in->suppliers[place], place));
    for (size_t i = 0; i < in->ranges->count; i++) {
        const struct ncref_step_range *range = &in->ranges->items[i];
        if (!range->from && !in->options->allow_gaps)
            return fail_missing(in, range->start);
        if (range->from && !in->joined->has_small_steps && !range->from->follows &&
            in->options->overlap == NCREF_OVERLAP_REFUSE)
            NCREF_TRY(check_interleaving(in, range));
    }
    return NC_NOERR;
}

int ncref_var_ranges_choose(const struct ncref_joined_var *joined, const struct ncref_axis *axis,
                            const struct ncref_join_options *options,
                            struct ncref_var_ranges *ranges, struct ncref_error *err)
{
    struct chooser in = {joined, axis, options, .ranges = ranges, .err = err};
    if (joined->axis < 0) { /* the first input supplies it, and the others must equal that */
        struct supplier first = {joined->inputs[0], 0};
        for (size_t i = 1; i < joined->count; i++)
            NCREF_TRY(add_duplicate(&in, first, (struct supplier){joined->inputs[i], 0}, 0));
        return add_step(&in, first, 0);
    }
    in.suppliers = calloc(axis->length + 1, sizeof *in.suppliers);
    int status = in.suppliers ? choose_steps(&in) : NCREF_FAIL_MEMORY(err);
    free(in.suppliers);
    return status;
}

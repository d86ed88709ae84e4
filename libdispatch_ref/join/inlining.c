/* Whether a variable of the result refers to its chunks or holds its values. */
#include "join/arrangement.h"

#include "model/types.h"

/* What is inlined by choice, and what is inlined because nothing else can show it. */
#define MOST_CHOSEN_BYTES (64 * NCREF_MIB)
#define MOST_FORCED_BYTES (256 * NCREF_MIB)

/* SIZE_MAX if that is too many. */
static size_t count_values(const struct ncref_joined_var *joined, size_t *bytes)
{
    size_t count = 1;
    bool fits = true;
    for (int axis = 0; axis < joined->rank; axis++)
        fits &= NCREF_MUL_FITS(count, joined->dims[axis]->length, &count);
    if (!fits || !NCREF_MUL_FITS(count, ncref_type_size(joined->type), bytes))
        count = *bytes = SIZE_MAX;
    return count;
}

static bool is_wanted_inline(const struct ncref_joined_var *joined)
{
    const struct ncref_holding *model = joined->holdings[0];
    const struct ncref_node *node = model->var->segments[0].node;
    if (node && node->array->unreadable)
        return false;
    return model->is_small_coordinate || ncref_holding_describes_steps(model);
}

static int refuse(const struct ncref_plan *plan, const struct ncref_joined_var *joined,
                  const struct ncref_holding *misfit)
{
    const char *last = joined->holdings[joined->holding_count - 1]->input->name;
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "%s cannot be referenced as it is in %s and %s, and is too large to inline: "
                      "leave it out with --drop %s",
                      ncref_joined_name(joined), joined->holdings[0]->input->name,
                      misfit ? misfit->input->name : last, ncref_joined_name(joined));
}

int ncref_plan_arrangement(struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    size_t bytes;
    joined->value_count = count_values(joined, &bytes);
    bool is_small = bytes <= MOST_CHOSEN_BYTES;
    if (bytes == 0 || (is_small && is_wanted_inline(joined)))
        return NC_NOERR;
    if (joined->conversion == NCREF_REBASED || joined->needs_64_bits)
        return bytes <= MOST_FORCED_BYTES ? NC_NOERR : refuse(plan, joined, NULL);

    struct ncref_arrangement *arrangement;
    const struct ncref_holding *misfit;
    NCREF_TRY(ncref_arrangement_new(joined, &arrangement, &misfit, plan->err));
    if (!arrangement)
        return bytes <= MOST_FORCED_BYTES ? NC_NOERR : refuse(plan, joined, misfit);
    /* Inlined, a small variable stays one array, which Python can read. */
    if (arrangement->is_segmented && is_small && (joined->is_light || !arrangement->has_targets))
        ncref_arrangement_free(arrangement);
    else
        joined->arrangement = arrangement;
    return NC_NOERR;
}

/* Checks that values which several inputs have are the same. Each side is reduced to a digest, so
 * that a large grid is read once and never held. Only where digests differ are values measured. */
#include "join/variables/variables.h"

#include "join/variables/differences.h"
#include "model/types.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_LABELS_SHOWN 12

struct comparison {
    const struct ncref_var_plans *plans;
    const struct ncref_axis *axis;
    double tolerance;
    const struct ncref_var_plan *apart; /* the first that differs and that a join could go along */
};

struct digest {
    struct ncref_var_plan *plan;
    const struct ncref_step_range *range;
    const struct digest *must_equal; /* an earlier one, or null */
    EVP_MD_CTX *hash;
    bool is_hashed; /* so far without failure */
    bool is_all_fill;
    struct ncref_value_digest value;
};

static void add_stored(void *context, const void *values, size_t count)
{
    struct digest *digest = context;
    nc_type type = digest->range->from->var->type;
    size_t size = ncref_type_size(type);
    union ncref_value fill = ncref_var_fill(digest->range->from->var);
    for (size_t i = 0; i < count && digest->is_all_fill; i++)
        digest->is_all_fill = ncref_value_equals(type, (const char *)values + i * size, &fill);
    if (type != NC_STRING)
        digest->is_hashed &= EVP_DigestUpdate(digest->hash, values, count * size) == 1;
    for (char *const *text = values; type == NC_STRING && count-- > 0; text++)
        digest->is_hashed &= EVP_DigestUpdate(digest->hash, *text, strlen(*text) + 1) == 1;
}

static void add_physical(void *context, const void *values, size_t count)
{
    struct digest *digest = context;
    for (const long double *next = values; count-- > 0; next++) {
        bool is_missing = *next == NCREF_MISSING || isnan(*next);
        double value = is_missing ? NC_FILL_DOUBLE : (double)*next + 0.0;
        digest->is_all_fill &= is_missing;
        digest->is_hashed &= EVP_DigestUpdate(digest->hash, &value, sizeof value) == 1;
    }
}

static int make_digest(void *digests, size_t number, struct ncref_error *err)
{
    struct digest *digest = (struct digest *)digests + number;
    uint8_t bytes[EVP_MAX_MD_SIZE] = {0};
    const struct ncref_conversion *conversion = &digest->plan->conversion;
    const char *units = conversion->inputs_differ ? ncref_conversion_units(conversion) : NULL;
    digest->hash = EVP_MD_CTX_new();
    digest->is_hashed = digest->is_all_fill = true;
    int status = digest->hash && EVP_DigestInit_ex(digest->hash, EVP_sha256(), NULL)
                     ? ncref_range_each_slab(digest->range, units,
                                             units ? add_physical : add_stored, digest, err)
                     : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && !(digest->is_hashed && EVP_DigestFinal_ex(digest->hash, bytes, NULL)))
        status = NCREF_FAIL_MEMORY(err);
    EVP_MD_CTX_free(digest->hash);
    for (size_t i = 0; i < sizeof digest->value.text / 2; i++)
        snprintf(digest->value.text + 2 * i, 3, "%02x", bytes[i]);
    return status;
}

/* Lists the digests that a variable needs, and returns the end of the list. A fixed variable is
 * read once from its first input, however many others it is compared with. */
static struct digest *list_digests(struct ncref_var_plan *plan, struct digest *next)
{
    const struct ncref_input_var *old = plan->joined->withdrawn;
    struct digest *first = NULL;
    if (old && plan->ranges.count > 0 && plan->joined->axis < 0 && old->rules.is_compared &&
        ncref_input_var_digest(old))
        *(first = next++) = (struct digest){plan, .range = plan->ranges.items};
    for (size_t i = 0; i < plan->ranges.duplicate_count; i++) {
        const struct ncref_duplicate *duplicate = &plan->ranges.duplicates[i];
        if (!first || plan->joined->axis >= 0)
            *(first = next++) = (struct digest){plan, .range = &duplicate->first};
        *next++ = (struct digest){plan, &duplicate->second, .must_equal = first};
    }
    return next;
}

/* Dropping is the first advice only if data along the dimension remain. */
static void advise_join(const struct comparison *in, const struct ncref_var_plan *plan,
                        struct ncref_buf *advice)
{
    const struct ncref_axis *axis = in->axis;
    for (size_t i = 0; i < in->plans->count; i++) {
        const struct ncref_joined_var *other = in->plans->items[i].joined;
        if (other->count > 0 && other->axis >= 0 && !other->inputs[0]->is_auxiliary)
            return;
    }
    ncref_buf_puts(advice, "keep them all with --join ");
    if (in->apart && !axis->name)
        ncref_buf_puts(advice, in->apart->joined->inputs[0]->var->name);
    else if (plan->joined->count < axis->count)
        ncref_buf_puts(advice, "member=LABEL,...");
    else if (axis->count > MOST_LABELS_SHOWN)
        ncref_buf_printf(advice, "member=$(seq -s, %zu)", axis->count);
    else
        for (size_t i = 0; i < axis->count; i++)
            ncref_buf_printf(advice, "%s%zu", i > 0 ? "," : "member=", i + 1);
    if (axis->key_name)
        ncref_buf_printf(advice, " --drop %s", axis->key_name);
    ncref_buf_puts(advice, " or ");
}

static int fail_pair(const struct comparison *in, const struct digest *a, const struct digest *b,
                     const struct ncref_difference *difference, struct ncref_error *err)
{
    const struct ncref_axis *axis = in->axis;
    const struct ncref_input_var *from = a->range->from;
    const char *name = a->plan->joined->name;
    const char *first = from->input->name;
    const char *second = b->range->from->input->name;
    char tolerate[96] = "";
    if (difference->share * 1.06 < NCREF_MOST_TOLERANCE) /* two digits then never round it down */
        snprintf(tolerate, sizeof tolerate, "; if that is near enough, add --tolerance %.2g",
                 difference->share * 1.06);
    struct ncref_growth_advice growth = {""};
    if (from->var->rank > 0)
        growth = ncref_advise_growth(from->input, from->var->dims[0]);
    if (from->axis >= 0 && !from->follows)
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "%s and %s overlap along %s with different values of %s%s: choose with "
                          "--overlap first or --overlap last%s",
                          first, second, axis->name, name, difference->text, tolerate);
    if (ncref_var_is_coordinate(from->var) || *tolerate)
        return NCREF_FAIL(
            err, NCREF_ECLASH, "the grids differ: %s has other values in %s than in %s%s%s%s", name,
            second, first, difference->text,
            *tolerate || axis->name ? tolerate : "; to join along it, name it with --join",
            growth.text);
    struct ncref_buf advice = {0};
    advise_join(in, a->plan, &advice);
    ncref_error_set(
        err, NCREF_ECLASH,
        "the fixed variable %s differs between %s and %s%s: %sleave it out with --drop %s%s", name,
        first, second, difference->text, advice.data ? advice.data : "", name,
        axis->name ? growth.text : "");
    ncref_buf_reset(&advice);
    return NCREF_ECLASH;
}

static bool starts_axis(const struct ncref_axis *axis, const struct ncref_input_var *from)
{
    const struct ncref_input_steps *steps = &axis->inputs[from->input->position];
    for (uint64_t step = 0; step < steps->count; step++)
        if (steps->places[step] == 0)
            return true;
    return false;
}

/* The result has the values of the source that starts the axis, also if an append brings it.
 * Not so if that would change the set's type. */
static void follow_start(const struct ncref_axis *axis, const struct digest *a,
                         const struct digest *b)
{
    struct ncref_var_plan *plan = a->plan;
    const struct ncref_input_var *set = a->range->from;
    const struct ncref_input_var *from = b->range->from;
    if (set->axis >= 0 || !set->input->rules.is_template || from != plan->joined->inputs[1] ||
        plan->conversion.inputs_differ || !starts_axis(axis, from) || starts_axis(axis, set))
        return;
    plan->ranges.items->from = from;
    plan->digest = b->value;
}

static bool may_give_axis(const struct ncref_input_var *from)
{
    return ncref_var_is_coordinate(from->var) ||
           (from->var->rank == 0 && ncref_type_is_number(from->var->type) &&
            (from->is_auxiliary || ncref_units_are_time(ncref_input_var_text(from, "units"))));
}

static int check_pair(struct comparison *in, const struct digest *b, struct ncref_error *err)
{
    const struct digest *a = b->must_equal;
    const struct ncref_input_var *from = a->range->from;
    /* Many files in a row have the same values as a rule, and are measured once. */
    bool is_settled = from->axis < 0 && strcmp(b[-1].value.text, b->value.text) == 0;
    if (is_settled || a->plan->must_follow || strcmp(a->value.text, b->value.text) == 0 ||
        (from->axis >= 0 && from->input->rules.is_template && a->is_all_fill))
        return NC_NOERR;
    struct ncref_difference difference;
    NCREF_TRY(ncref_difference_measure(
        a->range, b->range, ncref_conversion_units(&a->plan->conversion), &difference, err));
    if (difference.share <= in->tolerance) {
        follow_start(in->axis, a, b);
        return NC_NOERR;
    }
    /* Two maps within half a cell of each other are more likely one grid than a grid that moves. */
    bool is_near =
        from->var->rank > 1 && !from->bounded && difference.share * 1.06 < NCREF_MOST_TOLERANCE;
    a->plan->must_follow = a->plan->joined->may_follow && !is_near;
    if (a->plan->must_follow)
        return NC_NOERR;
    if (from->axis >= 0 && in->axis->obstacles->has_overlap)
        return NC_NOERR;
    in->axis->obstacles->has_overlap |= from->axis >= 0;
    in->axis->obstacles->has_fixed_clash |= from->follows || b->range->from->follows ||
                                            (from->axis < 0 && !ncref_var_is_coordinate(from->var));
    if (!in->apart && may_give_axis(from))
        in->apart = a->plan;
    return fail_pair(in, a, b, &difference, err);
}

/* Checks the variables that a join could go along, or the others. One obstacle for each is enough.
 */
static int check_pairs(struct comparison *in, const struct digest *digest, const struct digest *end,
                       bool gives_axis, struct ncref_error *err)
{
    for (const struct ncref_var_plan *refused = NULL; digest < end; digest++) {
        if (may_give_axis(digest->plan->joined->inputs[0]) != gives_axis || digest->plan == refused)
            continue;
        if (!digest->must_equal) {
            digest->plan->digest = digest->value;
            continue;
        }
        int status = check_pair(in, digest, err);
        refused = status != NC_NOERR ? digest->plan : refused;
        NCREF_TRY(ncref_obstacles_add(in->axis->obstacles, status, err));
    }
    return NC_NOERR;
}

int ncref_var_plans_compare(struct ncref_var_plans *plans, const struct ncref_axis *axis,
                            double tolerance, struct ncref_error *err)
{
    size_t most = 1;
    for (size_t i = 0; i < plans->count; i++)
        most += 1 + 2 * plans->items[i].ranges.duplicate_count;
    struct digest *digests = calloc(most, sizeof *digests);
    if (!digests)
        return NCREF_FAIL_MEMORY(err);
    struct digest *end = digests;
    for (size_t i = 0; i < plans->count; i++)
        end = list_digests(&plans->items[i], end);
    int status = ncref_read_in_parallel((size_t)(end - digests), make_digest, digests, err);
    /* What tells the sources apart comes first, since the advice for the others names it. */
    struct comparison in = {.plans = plans, .axis = axis, .tolerance = tolerance};
    if (status == NC_NOERR)
        status = check_pairs(&in, digests, end, true, err);
    if (status == NC_NOERR)
        status = check_pairs(&in, digests, end, false, err);
    free(digests);
    return status;
}

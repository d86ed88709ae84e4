/* Checks that values which several inputs have are the same. Each side is reduced to a digest, so
 * that a large grid is read once and never held. */
#include "join/variables/variables.h"

#include "model/types.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct digest {
    const struct ncref_step_range *range;
    const struct ncref_conversion *conversion;
    EVP_MD_CTX *hash;
    struct ncref_value_digest value;
    bool is_all_fill;
};

static int add_stored(void *context, const struct ncref_input_box *box, struct ncref_error *err)
{
    struct digest *digest = context;
    const struct ncref_var *var = box->from->var;
    size_t count = ncref_input_box_size(box);
    size_t size = ncref_type_size(var->type);
    void *values;
    NCREF_TRY(ncref_input_box_read(box, &values, err));
    union ncref_value fill = ncref_var_fill(var);
    bool ok = var->type == NC_STRING || EVP_DigestUpdate(digest->hash, values, count * size);
    for (size_t i = 0; i < count && (var->type == NC_STRING || digest->is_all_fill); i++) {
        union ncref_value value = {0};
        memcpy(&value, (char *)values + i * size, size);
        digest->is_all_fill &= ncref_value_equals(var->type, &value, &fill);
        if (var->type == NC_STRING)
            ok &= EVP_DigestUpdate(digest->hash, value.text, strlen(value.text) + 1) == 1;
    }
    ncref_values_free(values, var->type, count);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int add_physical(void *context, const struct ncref_input_box *box, struct ncref_error *err)
{
    struct digest *digest = context;
    long double *values;
    NCREF_TRY(ncref_input_box_read_physical(box, digest->conversion->units, &values, err));
    bool ok = true;
    for (size_t i = 0, count = ncref_input_box_size(box); i < count; i++) {
        bool is_missing = values[i] == NCREF_MISSING || isnan(values[i]);
        double value = is_missing ? NC_FILL_DOUBLE : (double)values[i] + 0.0;
        digest->is_all_fill &= is_missing;
        ok &= EVP_DigestUpdate(digest->hash, &value, sizeof value) == 1;
    }
    free(values);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int make_digest(void *digests, size_t number, struct ncref_error *err)
{
    struct digest *digest = (struct digest *)digests + number;
    uint8_t bytes[EVP_MAX_MD_SIZE] = {0};
    digest->is_all_fill = true;
    digest->hash = EVP_MD_CTX_new();
    ncref_slab_visitor *add = digest->conversion->inputs_differ ? add_physical : add_stored;
    int status = digest->hash && EVP_DigestInit_ex(digest->hash, EVP_sha256(), NULL)
                     ? ncref_range_each_slab(digest->range, add, digest, err)
                     : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && !EVP_DigestFinal_ex(digest->hash, bytes, NULL))
        status = NCREF_FAIL_MEMORY(err);
    EVP_MD_CTX_free(digest->hash);
    for (size_t i = 0; i < sizeof digest->value.text / 2; i++)
        snprintf(digest->value.text + 2 * i, 3, "%02x", bytes[i]);
    return status;
}

/* A fixed variable is read once from its first input, however many others it is compared with. */
static bool has_own_digest(const struct ncref_var_plan *plan)
{
    const struct ncref_input_var *withdrawn = plan->joined->withdrawn;
    return plan->joined->axis < 0 &&
           (plan->ranges.duplicate_count > 0 ||
            (withdrawn && withdrawn->rules.is_compared && ncref_input_var_digest(withdrawn)));
}

/* Lists the digests that a variable needs, and returns the end of the list. */
static struct digest *list_digests(const struct ncref_var_plan *plan, struct digest *next)
{
    const struct ncref_conversion *conversion = &plan->conversion;
    if (has_own_digest(plan))
        *next++ = (struct digest){.range = plan->ranges.items, .conversion = conversion};
    for (size_t i = 0; i < plan->ranges.duplicate_count; i++) {
        const struct ncref_duplicate *duplicate = &plan->ranges.duplicates[i];
        if (plan->joined->axis >= 0)
            *next++ = (struct digest){.range = &duplicate->first, .conversion = conversion};
        *next++ = (struct digest){.range = &duplicate->second, .conversion = conversion};
    }
    return next;
}

static int check_pair(const struct ncref_joined_var *joined, const char *dim_name,
                      const struct digest *a, const struct digest *b, struct ncref_error *err)
{
    const struct ncref_input_var *from = a->range->from;
    if (strcmp(a->value.text, b->value.text) == 0 ||
        (joined->axis >= 0 && from->input->rules.is_template && a->is_all_fill))
        return NC_NOERR;
    const char *name = joined->name;
    const char *first = from->input->name;
    const char *second = b->range->from->input->name;
    if (joined->axis >= 0)
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "%s and %s overlap along %s with different values of %s: choose with "
                          "--overlap first or --overlap last",
                          first, second, dim_name, name);
    if (ncref_var_is_coordinate(from->var))
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "the grids differ: %s has other values in %s than in %s%s", name, second,
                          first, dim_name ? "" : "; to join along it, name it with --join");
    return NCREF_FAIL(
        err, NCREF_ECLASH,
        "the fixed variable %s differs between %s and %s: leave it out with --drop %s%s", name,
        first, second, name,
        dim_name ? "" : ", or say with --join how the sources follow each other");
}

/* Goes through the digests in the order of list_digests. */
static int check_all(struct ncref_var_plans *plans, const char *dim_name, const struct digest *next,
                     struct ncref_error *err)
{
    for (struct ncref_var_plan *plan = plans->items; plan < plans->items + plans->count; plan++) {
        const struct digest *own = has_own_digest(plan) ? next++ : NULL;
        if (own)
            plan->digest = own->value;
        for (size_t i = 0; i < plan->ranges.duplicate_count; i++) {
            const struct digest *first = own ? own : next++;
            NCREF_TRY(check_pair(plan->joined, dim_name, first, next++, err));
        }
    }
    return NC_NOERR;
}

int ncref_var_plans_compare(struct ncref_var_plans *plans, const char *dim_name,
                            struct ncref_error *err)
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
    if (status == NC_NOERR)
        status = check_all(plans, dim_name, digests, err);
    free(digests);
    return status;
}

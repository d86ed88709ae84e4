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
    if (old && plan->joined->axis < 0 && old->rules.is_compared && ncref_input_var_digest(old))
        *(first = next++) = (struct digest){plan, .range = plan->ranges.items};
    for (size_t i = 0; i < plan->ranges.duplicate_count; i++) {
        const struct ncref_duplicate *duplicate = &plan->ranges.duplicates[i];
        if (!first || plan->joined->axis >= 0)
            *(first = next++) = (struct digest){plan, .range = &duplicate->first};
        *next++ = (struct digest){plan, &duplicate->second, .must_equal = first};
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
    for (const struct digest *digest = digests; digest < end && status == NC_NOERR; digest++) {
        if (digest->must_equal)
            status = check_pair(digest->plan->joined, dim_name, digest->must_equal, digest, err);
        else
            digest->plan->digest = digest->value;
    }
    free(digests);
    return status;
}

/* Checks that values which several inputs have are the same. Each side is reduced to a digest, so
 * that a large grid is read once and never held. */
#include "join/fetch.h"

#include "model/types.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGESTS "_ncref_fixed"

struct digest {
    const struct ncref_run *run;
    uint8_t bytes[EVP_MAX_MD_SIZE];
    bool is_all_fill;
};

struct digests {
    struct digest *items;
    size_t count, capacity;
};

static int add_stored(const struct ncref_holding_box *box, EVP_MD_CTX *hash, struct digest *digest,
                      struct ncref_error *err)
{
    const struct ncref_var *var = box->holding->var;
    size_t count = ncref_holding_box_size(box);
    size_t size = ncref_type_size(var->type);
    void *values;
    NCREF_TRY(ncref_fetch_stored(box, &values, err));
    union ncref_value fill = ncref_var_fill(var);
    bool ok = var->type == NC_STRING || EVP_DigestUpdate(hash, values, count * size);
    for (size_t i = 0; i < count && (var->type == NC_STRING || digest->is_all_fill); i++) {
        union ncref_value value = {0};
        memcpy(&value, (char *)values + i * size, size);
        digest->is_all_fill &= ncref_value_equals(var->type, &value, &fill);
        if (var->type == NC_STRING)
            ok &= EVP_DigestUpdate(hash, value.text, strlen(value.text) + 1) == 1;
    }
    ncref_values_free(values, var->type, count);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int add_physical(const struct ncref_holding_box *box, EVP_MD_CTX *hash,
                        struct digest *digest, struct ncref_error *err)
{
    long double *values;
    NCREF_TRY(ncref_fetch_physical(box, box->holding->rebase, &values, err));
    bool ok = true;
    for (size_t i = 0, count = ncref_holding_box_size(box); i < count; i++) {
        bool is_missing = values[i] == NCREF_MISSING || isnan(values[i]);
        double value = is_missing ? NC_FILL_DOUBLE : (double)values[i] + 0.0;
        digest->is_all_fill &= is_missing;
        ok &= EVP_DigestUpdate(hash, &value, sizeof value) == 1;
    }
    free(values);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

struct hashing {
    EVP_MD_CTX *hash;
    struct digest *digest;
};

static int add_slab(void *context, const struct ncref_holding_box *box, struct ncref_error *err)
{
    const struct hashing *hashing = context;
    return (box->holding->joined->compares_physical ? add_physical : add_stored)(
        box, hashing->hash, hashing->digest, err);
}

static int hash_run(EVP_MD_CTX *hash, struct digest *digest, struct ncref_error *err)
{
    NCREF_TRY(ncref_run_each_slab(digest->run, add_slab, &(struct hashing){hash, digest}, err));
    return EVP_DigestFinal_ex(hash, digest->bytes, NULL) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int make_digest(void *context, size_t number, struct ncref_error *err)
{
    struct digest *digest = &((struct digests *)context)->items[number];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    int status = hash && EVP_DigestInit_ex(hash, EVP_sha256(), NULL) ? hash_run(hash, digest, err)
                                                                     : NCREF_FAIL_MEMORY(err);
    EVP_MD_CTX_free(hash);
    return status;
}

static bool add_digest(struct digests *digests, const struct ncref_run *run)
{
    if (!NCREF_RESERVE(digests->items, digests->capacity, digests->count + 1))
        return false;
    digests->items[digests->count++] = (struct digest){.run = run, .is_all_fill = true};
    return true;
}

static const char *recorded_digest(const struct ncref_holding *holding)
{
    return ncref_json_member_text(ncref_input_attribute(holding->input, DIGESTS),
                                  holding->joined->path);
}

/* The base refers to one file's copy of a fixed variable. If that file has changed, only the
 * recorded digest still tells what the others hold. */
static const char *digest_to_keep(const struct ncref_plan *plan,
                                  const struct ncref_joined_var *joined)
{
    return joined->replaced && plan->keeps_files ? recorded_digest(joined->replaced) : NULL;
}

/* All comparisons of a fixed variable are with its one run, whose digest then comes first. */
static bool has_own_digest(const struct ncref_plan *plan, const struct ncref_joined_var *joined)
{
    return joined->axis < 0 && (joined->comparison_count > 0 || digest_to_keep(plan, joined));
}

static int list_digests(const struct ncref_plan *plan, struct digests *digests)
{
    for (size_t v = 0; v < plan->vars.count; v++) {
        const struct ncref_joined_var *joined = ncref_plan_var_at(plan, v);
        if (has_own_digest(plan, joined) && !add_digest(digests, joined->runs))
            return NCREF_FAIL_MEMORY(plan->err);
        for (size_t i = 0; i < joined->comparison_count; i++)
            if ((joined->axis >= 0 && !add_digest(digests, &joined->comparisons[i].old)) ||
                !add_digest(digests, &joined->comparisons[i].new))
                return NCREF_FAIL_MEMORY(plan->err);
    }
    return NC_NOERR;
}

static int judge(const struct ncref_plan *plan, const struct digest *old, const struct digest *new)
{
    const struct ncref_holding *holding = old->run->holding;
    const struct ncref_joined_var *joined = holding->joined;
    const char *name = ncref_joined_name(joined);
    if (memcmp(old->bytes, new->bytes, sizeof old->bytes) == 0 ||
        (joined->axis >= 0 && holding->input->is_base && old->is_all_fill))
        return NC_NOERR;
    const char *first = holding->input->name;
    const char *second = new->run->holding->input->name;
    if (joined->axis >= 0)
        return NCREF_FAIL(plan->err, NCREF_ECLASH,
                          "%s and %s overlap along %s with different values of %s: choose with "
                          "--overlap first or --overlap last",
                          first, second, plan->dim_name, name);
    if (ncref_var_is_coordinate(holding->var))
        return NCREF_FAIL(plan->err, NCREF_ECLASH,
                          "the grids differ: %s has other values in %s than in %s%s", name, second,
                          first, plan->dim_name ? "" : "; to join along it, name it with --join");
    return NCREF_FAIL(
        plan->err, NCREF_ECLASH,
        "the fixed variable %s differs between %s and %s: leave it out with --drop %s%s", name,
        first, second, name,
        plan->dim_name ? "" : ", or say with --join how the sources follow each other");
}

static int judge_own(const struct ncref_plan *plan, struct ncref_joined_var *joined,
                     const struct digest *digest)
{
    for (size_t i = 0; i < NCREF_DIGEST_DIGITS / 2; i++)
        snprintf(joined->digest + 2 * i, 3, "%02x", digest->bytes[i]);
    const char *kept = digest_to_keep(plan, joined);
    if (!kept || strcmp(kept, joined->digest) == 0)
        return NC_NOERR;
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "the fixed variable %s differs between %s and the unchanged files of %s: "
                      "leave it out with --drop %s, or scan all the files again without --append",
                      ncref_joined_name(joined), digest->run->holding->input->name,
                      joined->replaced->input->name, ncref_joined_name(joined));
}

static int judge_all(const struct ncref_plan *plan, const struct digest *next)
{
    const struct digest *old = next;
    for (size_t v = 0; v < plan->vars.count; v++) {
        struct ncref_joined_var *joined = ncref_plan_var_at(plan, v);
        if (has_own_digest(plan, joined)) {
            old = next++;
            NCREF_TRY(judge_own(plan, joined, old));
        }
        for (size_t i = 0; i < joined->comparison_count; i++) {
            old = joined->axis < 0 ? old : next++;
            NCREF_TRY(judge(plan, old, next++));
        }
    }
    return NC_NOERR;
}

int ncref_plan_compare(struct ncref_plan *plan)
{
    struct digests digests = {0};
    int status = list_digests(plan, &digests);
    if (status == NC_NOERR)
        status = ncref_run_tasks(make_digest, &digests, digests.count, plan->err);
    if (status == NC_NOERR && digests.count > 0)
        status = judge_all(plan, digests.items);
    free(digests.items);
    return status;
}

int ncref_digests_write(const struct ncref_plan *plan, struct ncref_item *root_attributes)
{
    struct ncref_item *list = NULL;
    for (size_t v = 0; v < plan->vars.count; v++) {
        const struct ncref_joined_var *joined = ncref_plan_var_at(plan, v);
        if (joined->axis >= 0 || !joined->arrangement) /* inlined values speak for themselves */
            continue;
        const char *digest =
            *joined->digest ? joined->digest : recorded_digest(joined->holdings[0]);
        if (!digest)
            continue;
        list = list ? list : ncref_json_put_object(root_attributes, DIGESTS);
        if (!ncref_json_put_string(list, joined->path, digest))
            return NCREF_FAIL_MEMORY(plan->err);
    }
    return NC_NOERR;
}

#include "plugins/recast.h"

static int parse_number_type(const char *text, const char *name, struct ncref_dtype *dtype,
                             struct ncref_error *err)
{
    if (!text)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"%s\" is missing", name);
    NCREF_TRY(ncref_dtype_parse_text(text, dtype, err));
    if (ncref_dtype_is_number(dtype))
        return NC_NOERR;
    ncref_dtype_reset(dtype);
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "\"%s\" is %.60s, which is no plain number", name, text);
}

int ncref_recast_configure(struct ncref_recast *recast, struct ncref_setup *setup,
                           const char *decoded_name, const char *encoded_name,
                           struct ncref_error *err)
{
    const char *decoded = ncref_json_member_text(setup->parameters, decoded_name);
    const char *encoded = ncref_json_member_text(setup->parameters, encoded_name);
    NCREF_TRY(parse_number_type(decoded, decoded_name, &recast->decoded, err));
    NCREF_TRY(parse_number_type(encoded ? encoded : decoded, encoded_name, &recast->encoded, err));
    struct ncref_flow *flow = &setup->flow;
    if (flow->is_exact && flow->size % recast->decoded.size != 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk is no whole number of %s", decoded);
    flow->size = flow->size / recast->decoded.size * recast->encoded.size;
    flow->element_size = recast->encoded.size;
    return NC_NOERR;
}

int ncref_recast_reserve(const struct ncref_recast *recast, struct ncref_pass *pass, size_t *count,
                         struct ncref_error *err)
{
    if (pass->in_size % recast->encoded.size != 0)
        return NCREF_FAIL_DAMAGED(err);
    *count = pass->in_size / recast->encoded.size;
    return ncref_pass_reserve(pass, *count * recast->decoded.size, err);
}

int ncref_recast_decode(const void *recast, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct ncref_recast *types = recast;
    size_t count = 0;
    NCREF_TRY(ncref_recast_reserve(types, pass, &count, err));
    ncref_numbers_cast(pass->out, &types->decoded, pass->in, &types->encoded, count);
    return NC_NOERR;
}

/* delta: the first value, then differences. Decoding sums them in the decoded type. */
#include "plugins/recast.h"
#include "plugins/registry.h"

#define BATCH 512

static const struct ncref_dtype uint64 = {.kind = NCREF_KIND_UINT, .size = sizeof(uint64_t)};

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return ncref_recast_configure(config, setup, "dtype", "astype", err);
}

static void sum_integers(const struct ncref_recast *types, struct ncref_pass *pass, size_t count)
{
    uint64_t batch[BATCH];
    uint64_t sum = 0;
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = ncref_min(BATCH, count - done);
        ncref_numbers_cast(batch, &uint64, pass->in + done * types->encoded.size, &types->encoded,
                           length);
        for (size_t i = 0; i < length; i++)
            batch[i] = sum += batch[i];
        ncref_numbers_cast(pass->out + done * types->decoded.size, &types->decoded, batch, &uint64,
                           length);
    }
}

/* The size of the float in which numpy adds the two types. */
static size_t working_size(const struct ncref_recast *types)
{
    size_t size = 0;
    const struct ncref_dtype *both[] = {&types->decoded, &types->encoded};
    for (size_t i = 0; i < NCREF_COUNT_OF(both); i++)
        size = ncref_max(size, both[i]->size * (both[i]->kind == NCREF_KIND_FLOAT ? 1 : 2));
    return ncref_min(size, sizeof(double));
}

static void sum_reals(const struct ncref_recast *types, struct ncref_pass *pass, size_t count)
{
    double batch[BATCH];
    double sum = -0.0; /* keeps the sign of a first zero */
    size_t size = working_size(types);
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = ncref_min(BATCH, count - done);
        ncref_numbers_cast(batch, &ncref_float64, pass->in + done * types->encoded.size,
                           &types->encoded, length);
        for (size_t i = 0; i < length; i++)
            batch[i] = sum = ncref_round_to_float(sum + batch[i], size);
        ncref_numbers_cast(pass->out + done * types->decoded.size, &types->decoded, batch,
                           &ncref_float64, length);
    }
}

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct ncref_recast *types = config;
    size_t count = 0;
    NCREF_TRY(ncref_recast_reserve(types, pass, &count, err));
    if (types->decoded.kind == NCREF_KIND_FLOAT || types->encoded.kind == NCREF_KIND_FLOAT)
        sum_reals(types, pass, count);
    else
        sum_integers(types, pass, count);
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_delta = {
    .name = "delta",
    .config_size = sizeof(struct ncref_recast),
    .configure = configure,
    .decode = decode,
};

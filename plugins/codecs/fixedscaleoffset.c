/* fixedscaleoffset: decodes as x / scale + offset. Unlike CF's packing, it divides. */
#include "plugins/recast.h"
#include "plugins/registry.h"

#define BATCH 512

struct scaling {
    struct ncref_recast types;
    size_t working_size; /* numpy computes in the stored float type, or in double for integers */
    double scale;
    double offset;
};

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct scaling *scaling = config;
    NCREF_TRY(ncref_recast_configure(&scaling->types, setup, "dtype", "astype", err));
    if (!ncref_json_to_double(ncref_json_member(setup->parameters, "scale"), &scaling->scale) ||
        !ncref_json_to_double(ncref_json_member(setup->parameters, "offset"), &scaling->offset))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"scale\" and \"offset\" must be numbers");
    const struct ncref_dtype *stored = &scaling->types.encoded;
    scaling->working_size = stored->kind == NCREF_KIND_FLOAT ? stored->size : sizeof(double);
    scaling->scale = ncref_round_to_float(scaling->scale, scaling->working_size);
    scaling->offset = ncref_round_to_float(scaling->offset, scaling->working_size);
    return NC_NOERR;
}

static void unscale(const struct scaling *scaling, double *values, size_t count)
{
    size_t size = scaling->working_size;
    double scale = scaling->scale;
    double offset = scaling->offset;
    if (size == sizeof(double))
        for (size_t i = 0; i < count; i++)
            values[i] = values[i] / scale + offset;
    else
        for (size_t i = 0; i < count; i++)
            values[i] =
                ncref_round_to_float(ncref_round_to_float(values[i] / scale, size) + offset, size);
}

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct scaling *scaling = config;
    const struct ncref_recast *types = &scaling->types;
    size_t count = 0;
    NCREF_TRY(ncref_recast_reserve(types, pass, &count, err));
    double batch[BATCH];
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = ncref_min(BATCH, count - done);
        ncref_numbers_cast(batch, &ncref_float64, pass->in + done * types->encoded.size,
                           &types->encoded, length);
        unscale(scaling, batch, length);
        ncref_numbers_cast(pass->out + done * types->decoded.size, &types->decoded, batch,
                           &ncref_float64, length);
    }
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_fixedscaleoffset = {
    .name = "fixedscaleoffset",
    .config_size = sizeof(struct scaling),
    .configure = configure,
    .decode = decode,
};

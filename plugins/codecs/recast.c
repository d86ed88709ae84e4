/* Codecs that store one numeric type as another, and decode as numpy computes.
 *
 *   astype, quantize   are only cast back
 *   delta              has the first value, then differences
 *   fixedscaleoffset   decodes as x / scale + offset; unlike CF's packing, it divides
 *   scale_offset       does the same within one type, and refuses integers that do not fit */
#include "plugins/registry.h"
#include "plugins/scalars.h"

#include <math.h>

#define BATCH 512

static const struct ncref_dtype uint64 = {.kind = NCREF_KIND_UINT, .size = sizeof(uint64_t)};

struct recast {
    struct ncref_dtype decoded;
    struct ncref_dtype encoded;
    /* What is done to each batch between its casts to and from `wide`, or null. `sum` lasts from
     * one batch to the next. */
    void (*transform)(const struct recast *recast, void *batch, size_t count,
                      union ncref_wide *sum);
    const struct ncref_dtype *wide;
    size_t float_size; /* in which numpy computes */
    long double scale;
    long double offset;
};

static void sum_integers(const struct recast *recast, void *batch, size_t count,
                         union ncref_wide *sum)
{
    (void)recast;
    uint64_t *values = batch;
    uint64_t total = sum->bits;
    for (size_t i = 0; i < count; i++)
        values[i] = total += values[i];
    sum->bits = total;
}

static void sum_reals(const struct recast *recast, void *batch, size_t count, union ncref_wide *sum)
{
    double *values = batch;
    size_t size = recast->float_size;
    double total = sum->real;
    for (size_t i = 0; i < count; i++)
        values[i] = total = ncref_round_to_float(total + values[i], size);
    sum->real = total;
}

static void unscale(const struct recast *recast, void *batch, size_t count, union ncref_wide *sum)
{
    (void)sum;
    double *values = batch;
    size_t size = recast->float_size;
    double scale = (double)recast->scale;
    double offset = (double)recast->offset;
    if (size == sizeof(double))
        for (size_t i = 0; i < count; i++)
            values[i] = values[i] / scale + offset;
    else
        for (size_t i = 0; i < count; i++)
            values[i] =
                ncref_round_to_float(ncref_round_to_float(values[i] / scale, size) + offset, size);
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct recast *recast = pass->config;
    const struct ncref_dtype *from = &recast->encoded;
    const struct ncref_dtype *to = &recast->decoded;
    if (pass->in_size % from->size != 0)
        return NCREF_FAIL_DAMAGED(err);
    size_t count = pass->in_size / from->size;
    NCREF_TRY(ncref_pass_reserve(pass, count * to->size, err));
    if (!recast->transform) {
        ncref_numbers_cast(pass->out, to, pass->in, from, count);
        return NC_NOERR;
    }
    union ncref_wide batch[BATCH];
    union ncref_wide sum = {0};
    if (recast->wide == &ncref_float64)
        sum.real = -0.0; /* keeps the sign of a first zero */
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = ncref_min(BATCH, count - done);
        ncref_numbers_cast(batch, recast->wide, pass->in + done * from->size, from, length);
        recast->transform(recast, batch, length, &sum);
        ncref_numbers_cast(pass->out + done * to->size, to, batch, recast->wide, length);
    }
    return NC_NOERR;
}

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

/* Reads the two types from the parameters of these names. The second defaults to the first. */
static int read_types(struct recast *recast, struct ncref_setup *setup, const char *decoded_name,
                      const char *encoded_name, struct ncref_error *err)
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
    flow->kind = recast->encoded.kind;
    return NC_NOERR;
}

static int configure_astype(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return read_types(config, setup, "decode_dtype", "encode_dtype", err);
}

static int configure_quantize(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return read_types(config, setup, "dtype", "astype", err);
}

/* The size of the smallest float that holds every value of a type. */
static size_t float_size_for(const struct ncref_dtype *type)
{
    return ncref_min(type->size * (type->kind == NCREF_KIND_FLOAT ? 1 : 2), sizeof(double));
}

static int configure_delta(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct recast *delta = config;
    NCREF_TRY(read_types(delta, setup, "dtype", "astype", err));
    bool is_real =
        delta->decoded.kind == NCREF_KIND_FLOAT || delta->encoded.kind == NCREF_KIND_FLOAT;
    delta->transform = is_real ? sum_reals : sum_integers;
    delta->wide = is_real ? &ncref_float64 : &uint64;
    delta->float_size = ncref_max(float_size_for(&delta->decoded), float_size_for(&delta->encoded));
    return NC_NOERR;
}

static int configure_scaling(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct recast *scaling = config;
    NCREF_TRY(read_types(scaling, setup, "dtype", "astype", err));
    double scale = 0;
    double offset = 0;
    if (!ncref_json_to_double(ncref_json_member(setup->parameters, "scale"), &scale) ||
        !ncref_json_to_double(ncref_json_member(setup->parameters, "offset"), &offset))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"scale\" and \"offset\" must be numbers");
    scaling->transform = unscale;
    scaling->wide = &ncref_float64;
    scaling->float_size =
        scaling->encoded.kind == NCREF_KIND_FLOAT ? scaling->encoded.size : sizeof(double);
    scaling->scale = ncref_round_to_float(scale, scaling->float_size);
    scaling->offset = ncref_round_to_float(offset, scaling->float_size);
    return NC_NOERR;
}

static bool read_scalar(const struct ncref_setup *setup, const char *name,
                        const struct ncref_dtype *type, long double *value)
{
    uint8_t element[sizeof(uint64_t)];
    const struct ncref_item *given = ncref_json_member(setup->parameters, name);
    if (given && !ncref_scalar_parse(given, type, element))
        return false;
    *value = given ? ncref_scalar_load(element, type) : *value;
    return true;
}

static int configure_scale_offset(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct recast *scaling = config;
    NCREF_TRY(ncref_setup_number_type(setup, &scaling->decoded, err));
    *scaling = (struct recast){.decoded = scaling->decoded,
                               .encoded = scaling->decoded,
                               .transform = unscale,
                               .wide = &ncref_float64,
                               .float_size = scaling->decoded.size,
                               .scale = 1};
    if (!read_scalar(setup, "scale", &scaling->decoded, &scaling->scale) ||
        !read_scalar(setup, "offset", &scaling->decoded, &scaling->offset) || scaling->scale == 0)
        return NCREF_FAIL(
            err, NCREF_EBROKEN,
            "\"scale\" and \"offset\" must be numbers of the array's type, and \"scale\" not 0");
    return NC_NOERR;
}

static int decode_scale_offset(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct recast *scaling = pass->config;
    const struct ncref_dtype *type = &scaling->decoded;
    if (type->kind == NCREF_KIND_FLOAT || pass->in_size % type->size != 0)
        return decode(pass, err);
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size, err));
    long double least = ncref_scalar_least(type);
    long double most = ncref_scalar_most(type);
    for (size_t at = 0; at < pass->in_size; at += type->size) {
        long double stored = ncref_scalar_load(pass->in + at, type);
        long double value = stored / scaling->scale + scaling->offset;
        if (fmodl(stored, scaling->scale) != 0 || value < least || value > most)
            return NCREF_FAIL(err, NCREF_ECORRUPT,
                              "%.0Lf decodes to no integer of the array's type", stored);
        ncref_scalar_store(value, type, pass->out + at);
    }
    return NC_NOERR;
}

#define RECAST_CODEC(id, function)                                                                 \
    {                                                                                              \
        .name = (id), .config_size = sizeof(struct recast), .configure = (function),               \
        .decode = decode                                                                           \
    }

const struct ncref_codec ncref_codec_astype = RECAST_CODEC("astype", configure_astype);
const struct ncref_codec ncref_codec_quantize = RECAST_CODEC("quantize", configure_quantize);
const struct ncref_codec ncref_codec_delta = RECAST_CODEC("delta", configure_delta);
const struct ncref_codec ncref_codec_fixedscaleoffset =
    RECAST_CODEC("fixedscaleoffset", configure_scaling);
const struct ncref_codec ncref_codec_scale_offset = {.name = "scale_offset",
                                                     .config_size = sizeof(struct recast),
                                                     .configure = configure_scale_offset,
                                                     .decode = decode_scale_offset};

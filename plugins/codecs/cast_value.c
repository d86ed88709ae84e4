/* Zarr v3's cast_value, which stores numbers as another type. Unlike astype, it maps chosen values
 * such as NaN, rounds as it is told, and refuses what does not fit. */
#include "plugins/registry.h"
#include "plugins/scalars.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#define MOST_MAPPED 256

enum rounding { NEAREST_EVEN, TOWARDS_ZERO, TOWARDS_POSITIVE, TOWARDS_NEGATIVE, NEAREST_AWAY };
enum out_of_range { REFUSE, CLAMP, WRAP };

struct cast {
    struct ncref_dtype decoded;
    struct ncref_dtype stored;
    int rounding;
    int out_of_range;
    size_t mapped_count;
    struct mapped {
        uint8_t stored[sizeof(uint64_t)];
        uint8_t decoded[sizeof(uint64_t)];
    } mapped[MOST_MAPPED];
};

/* The binary digits of a type's values, without the sign. */
static int digits_of(const struct ncref_dtype *type)
{
    if (type->kind != NCREF_KIND_FLOAT)
        return 8 * (int)type->size - (type->kind == NCREF_KIND_INT);
    return type->size == 2 ? 11 : type->size == sizeof(float) ? FLT_MANT_DIG : DBL_MANT_DIG;
}

static bool holds_every_value(const struct ncref_dtype *type, const struct ncref_dtype *of)
{
    return digits_of(type) >= digits_of(of) && ncref_scalar_least(type) <= ncref_scalar_least(of) &&
           (type->kind == NCREF_KIND_FLOAT || of->kind != NCREF_KIND_FLOAT);
}

static long double round_as_told(const struct cast *cast, long double value)
{
    static long double (*const to_integer[])(long double) = {nearbyintl, truncl, ceill, floorl,
                                                             roundl};
    const struct ncref_dtype *type = &cast->decoded;
    int last_digit = 0;
    if (type->kind == NCREF_KIND_FLOAT && value != 0) {
        int least_normal = 1 - ilogbl(ncref_scalar_most(type));
        last_digit =
            (ilogbl(value) > least_normal ? ilogbl(value) : least_normal) + 1 - digits_of(type);
    }
    return ldexpl(to_integer[cast->rounding](ldexpl(value, -last_digit)), last_digit);
}

/* False if the array's type has no value for it. */
static bool convert(const struct cast *cast, long double *value)
{
    const struct ncref_dtype *type = &cast->decoded;
    bool is_real = type->kind == NCREF_KIND_FLOAT;
    if (isnan(*value) || (isinf(*value) && (is_real || cast->out_of_range != CLAMP)))
        return is_real;
    long double least = ncref_scalar_least(type);
    long double most = ncref_scalar_most(type);
    *value = round_as_told(cast, *value);
    if (*value >= least && *value <= most)
        return true;
    if (is_real)
        *value = copysignl(INFINITY, *value);
    else if (cast->out_of_range == CLAMP)
        *value = *value < least ? least : most;
    else
        *value = remainderl(*value, most - least + 1); /* the store keeps its low bits */
    return cast->out_of_range == CLAMP || (cast->out_of_range == WRAP && !is_real);
}

static const struct mapped *find_mapped(const struct cast *cast, const uint8_t *stored)
{
    const struct ncref_dtype *type = &cast->stored;
    for (const struct mapped *pair = cast->mapped; pair < cast->mapped + cast->mapped_count;
         pair++) {
        if (ncref_load_le(stored, type->size) == ncref_load_le(pair->stored, type->size))
            return pair;
        if (type->kind != NCREF_KIND_FLOAT)
            continue;
        long double value = ncref_scalar_load(stored, type);
        long double key = ncref_scalar_load(pair->stored, type);
        if (value == key || (isnan(value) && isnan(key)))
            return pair;
    }
    return NULL;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct cast *cast = pass->config;
    if (pass->in_size % cast->stored.size != 0)
        return NCREF_FAIL_DAMAGED(err);
    size_t count = pass->in_size / cast->stored.size;
    NCREF_TRY(ncref_pass_reserve(pass, count * cast->decoded.size, err));
    bool is_exact = holds_every_value(&cast->decoded, &cast->stored);
    if (is_exact)
        ncref_numbers_cast(pass->out, &cast->decoded, pass->in, &cast->stored, count);
    for (size_t i = 0; i < count && (!is_exact || cast->mapped_count > 0); i++) {
        const uint8_t *from = pass->in + i * cast->stored.size;
        uint8_t *to = pass->out + i * cast->decoded.size;
        const struct mapped *mapped = find_mapped(cast, from);
        if (mapped)
            memcpy(to, mapped->decoded, cast->decoded.size);
        if (mapped || is_exact)
            continue;
        long double value = ncref_scalar_load(from, &cast->stored);
        if (!convert(cast, &value))
            return NCREF_FAIL(err, NCREF_ECORRUPT, "the array's type cannot hold %Lg",
                              ncref_scalar_load(from, &cast->stored));
        ncref_scalar_store(value, &cast->decoded, to);
    }
    return NC_NOERR;
}

static int read_type(const char *name, struct ncref_dtype *type, struct ncref_error *err)
{
    static const struct {
        const char *prefix;
        enum ncref_kind kind;
        size_t least_size;
    } kinds[] = {
        {"int", NCREF_KIND_INT, 1}, {"uint", NCREF_KIND_UINT, 1}, {"float", NCREF_KIND_FLOAT, 2}};
    for (size_t i = 0; name && i < NCREF_COUNT_OF(kinds); i++) {
        for (size_t size = kinds[i].least_size; size <= sizeof(uint64_t); size *= 2) {
            char known[32];
            snprintf(known, sizeof known, "%s%zu", kinds[i].prefix, 8 * size);
            *type = (struct ncref_dtype){.kind = kinds[i].kind, .size = size};
            if (strcmp(name, known) == 0)
                return NC_NOERR;
        }
    }
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "the data type \"%.60s\" is not supported",
                      name ? name : "");
}

/* `names` ends with a null, and its first is the default. */
static int read_choice(const struct ncref_setup *setup, const char *parameter,
                       const char *const *names, int *choice, struct ncref_error *err)
{
    const struct ncref_item *given = ncref_json_member(setup->parameters, parameter);
    if (!given || ncref_json_is_null(given))
        return NC_NOERR;
    const char *text = ncref_json_text(given);
    for (*choice = 0; text && names[*choice]; ++*choice)
        if (strcmp(text, names[*choice]) == 0)
            return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "\"%s\" has a value that is not supported", parameter);
}

static int read_map(struct cast *cast, const struct ncref_item *list, struct ncref_error *err)
{
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, list) {
        if (cast->mapped_count == MOST_MAPPED)
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "\"scalar_map\" has more than the limit of %d values", MOST_MAPPED);
        struct mapped *mapped = &cast->mapped[cast->mapped_count++];
        if (!ncref_json_is_array(pair) || !ncref_json_at(pair, 1) ||
            !ncref_scalar_parse(pair->first, &cast->stored, mapped->stored) ||
            !ncref_scalar_parse(pair->first->next, &cast->decoded, mapped->decoded))
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "\"scalar_map\" must hold pairs of a stored value and a value");
    }
    return NC_NOERR;
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    static const char *const roundings[] = {"nearest-even",     "towards-zero", "towards-positive",
                                            "towards-negative", "nearest-away", NULL};
    static const char *const handlings[] = {"error", "clamp", "wrap", NULL};
    struct cast *cast = config;
    NCREF_TRY(ncref_setup_number_type(setup, &cast->decoded, err));
    NCREF_TRY(
        read_type(ncref_json_member_text(setup->parameters, "data_type"), &cast->stored, err));
    NCREF_TRY(read_choice(setup, "rounding", roundings, &cast->rounding, err));
    NCREF_TRY(read_choice(setup, "out_of_range", handlings, &cast->out_of_range, err));
    const struct ncref_item *maps = ncref_json_member(setup->parameters, "scalar_map");
    NCREF_TRY(read_map(cast, ncref_json_member(maps, "decode"), err));
    setup->flow.size = setup->element_count * cast->stored.size;
    setup->flow.element_size = cast->stored.size;
    setup->flow.kind = cast->stored.kind;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_cast_value = {
    .name = "cast_value",
    .config_size = sizeof(struct cast),
    .configure = configure,
    .decode = decode,
};

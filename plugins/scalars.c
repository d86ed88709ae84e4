#include "plugins/scalars.h"

#include "base/bytes.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define HALF_MAX 65504

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every integer");

static const struct ncref_dtype int64 = {.kind = NCREF_KIND_INT, .size = sizeof(int64_t)};

static void store_bits(uint8_t *element, uint64_t bits, const struct ncref_dtype *dtype)
{
    (dtype->big_endian ? ncref_store_be : ncref_store_le)(element, bits, dtype->size);
}

static bool store_integer(uint8_t *element, const struct ncref_item *value,
                          const struct ncref_dtype *dtype)
{
    /* zarr-python accepts an integer in quotes. */
    struct ncref_item unquoted = *value;
    const char *text = ncref_json_text(value);
    const char *digits = text ? text + (*text == '-') : "";
    if (*digits && digits[strspn(digits, "0123456789")] == '\0') {
        unquoted.kind = NCREF_ITEM_NUMBER;
        value = &unquoted;
    }
    unsigned bits = 8 * (unsigned)dtype->size;
    uint64_t natural = 0;
    int64_t integer = 0;
    if (ncref_json_is_bool(value)) {
        natural = (uint64_t)ncref_json_is_true(value);
    } else if (ncref_dtype_is_time(dtype) &&
               (ncref_json_is_null(value) || (text && strcmp(text, "NaT") == 0))) {
        natural = (uint64_t)INT64_MIN;
    } else if (dtype->kind == NCREF_KIND_UINT || dtype->kind == NCREF_KIND_BOOL) {
        if (!ncref_json_to_uint64(value, &natural) || natural > UINT64_MAX >> (64 - bits))
            return false;
    } else {
        int64_t max = INT64_MAX >> (64 - bits);
        if (!ncref_json_to_int64(value, &integer) || integer > max || integer < -max - 1)
            return false;
        natural = (uint64_t)integer;
    }
    store_bits(element, natural, dtype);
    return true;
}

static bool store_float(uint8_t *element, const struct ncref_item *value,
                        const struct ncref_dtype *dtype)
{
    double number = 0;
    const char *text = ncref_json_text(value);
    char *end = NULL;
    if (text && strncmp(text, "0x", 2) == 0) {
        store_bits(element, strtoull(text, &end, 16), dtype);
        return *end == '\0' && strlen(text) == 2 + 2 * dtype->size;
    }
    if (text)
        number = ncref_strtod(text, &end);
    if (text ? end == text || *end != '\0' : !ncref_json_to_double(value, &number))
        return false;
    ncref_numbers_cast(element, dtype, &number, &ncref_float64, 1);
    return true;
}

bool ncref_scalar_parse(const struct ncref_item *value, const struct ncref_dtype *type,
                        uint8_t *element)
{
    return type->kind == NCREF_KIND_FLOAT ? store_float(element, value, type)
                                          : store_integer(element, value, type);
}

long double ncref_scalar_load(const uint8_t *element, const struct ncref_dtype *type)
{
    union ncref_wide wide;
    bool is_real = type->kind == NCREF_KIND_FLOAT;
    ncref_numbers_cast(&wide, is_real ? &ncref_float64 : &int64, element, type, 1);
    if (is_real)
        return wide.real;
    return type->kind == NCREF_KIND_UINT ? (long double)wide.bits : (long double)wide.integer;
}

void ncref_scalar_store(long double value, const struct ncref_dtype *type, uint8_t *element)
{
    if (type->kind == NCREF_KIND_FLOAT)
        ncref_numbers_cast(element, type, &(double){(double)value}, &ncref_float64, 1);
    else
        store_bits(element, value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value, type);
}

long double ncref_scalar_most(const struct ncref_dtype *type)
{
    if (type->kind == NCREF_KIND_FLOAT)
        return type->size == 2 ? HALF_MAX : type->size == sizeof(float) ? FLT_MAX : DBL_MAX;
    return ldexpl(1, 8 * (int)type->size - (type->kind != NCREF_KIND_UINT)) - 1;
}

long double ncref_scalar_least(const struct ncref_dtype *type)
{
    if (type->kind == NCREF_KIND_UINT)
        return 0;
    return -ncref_scalar_most(type) - (type->kind != NCREF_KIND_FLOAT);
}

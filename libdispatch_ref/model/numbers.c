#include "model/numbers.h"

#include "base/base64.h"
#include "model/types.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold a 64-bit integer");

static bool append(struct ncref_numbers *numbers, long double value, bool is_real)
{
    if (!NCREF_RESERVE(numbers->values, numbers->capacity, numbers->count + 1)) {
        numbers->failed = true;
        return false;
    }
    numbers->values[numbers->count++] = value;
    numbers->has_reals |= is_real;
    return true;
}

bool ncref_numbers_read_text(const char *text, struct ncref_numbers *numbers)
{
    static const char between[] = " ,[]\n";
    size_t before = numbers->count;
    numbers->from_text = true;
    for (text += strspn(text, between); *text; text += strspn(text, between)) {
        size_t size = strcspn(text, between);
        char *end;
        long double value = ncref_strtod(text, &end);
        if (end != text + size)
            return false;
        bool is_integer = strspn(text, "+-0123456789") == size && fabsl(value) <= 0x1p64L;
        if (is_integer) {
            errno = 0;
            long double exact = *text == '-' ? (long double)strtoll(text, NULL, 10)
                                             : (long double)strtoull(text, NULL, 10);
            value = errno == 0 ? exact : value;
        }
        if (!append(numbers, value, !is_integer))
            return false;
        text = end;
    }
    return numbers->count > before;
}

static bool read_one(const struct ncref_item *item, bool reads_text, struct ncref_numbers *numbers)
{
    if (ncref_json_is_string(item))
        return reads_text && ncref_numbers_read_text(item->text, numbers);
    int64_t small;
    uint64_t large;
    double real;
    if (ncref_json_is_integer(item) && ncref_json_to_int64(item, &small))
        return append(numbers, (long double)small, false);
    if (ncref_json_is_integer(item) && ncref_json_to_uint64(item, &large))
        return append(numbers, (long double)large, false);
    return ncref_json_to_double(item, &real) && append(numbers, real, true);
}

bool ncref_numbers_read(const struct ncref_item *item, bool reads_text,
                        struct ncref_numbers *numbers)
{
    if (!ncref_json_is_array(item))
        return read_one(item, reads_text, numbers);
    const struct ncref_item *element;
    NCREF_JSON_EACH (element, item)
        if (!read_one(element, reads_text, numbers))
            return false;
    return true;
}

bool ncref_numbers_read_base64(const struct ncref_item *item, struct ncref_numbers *numbers)
{
    const char *text = ncref_json_text(item);
    if (!text || strlen(text) != 12 || text[11] != '=')
        return false;
    struct ncref_buf bytes = {0};
    double value = 0;
    bool is_double = ncref_base64_decode(text, 12, &bytes) && bytes.size == sizeof value;
    if (is_double)
        memcpy(&value, bytes.data, sizeof value);
    numbers->failed |= bytes.failed;
    ncref_buf_reset(&bytes);
    return is_double && append(numbers, value, true);
}

void ncref_numbers_reset(struct ncref_numbers *numbers)
{
    free(numbers->values);
    *numbers = (struct ncref_numbers){0};
}

long double ncref_number_at(nc_type type, const void *values, size_t position)
{
    if (type == NC_INT64)
        return (long double)((const int64_t *)values)[position];
    if (type == NC_UINT64)
        return (long double)((const uint64_t *)values)[position];
    double number = 0;
    ncref_converter_for(NC_DOUBLE, type)(
        &number, 1, (const char *)values + position * ncref_type_size(type), 1, 1);
    return number;
}

bool ncref_number_convert(long double value, nc_type type, bool may_round, void *converted)
{
    if (type == NC_FLOAT || type == NC_DOUBLE) {
        double wide = (double)value;
        float narrow = (float)wide;
        memcpy(converted, type == NC_FLOAT ? (void *)&narrow : &wide, ncref_type_size(type));
        long double held = type == NC_FLOAT ? narrow : wide;
        return isnan(value) || held == value || (may_round && isfinite(held));
    }
    if (!(value >= -0x1p63L && value < 0x1p64L) || value != floorl(value))
        return false;
    if (value < 0) {
        int64_t negative = (int64_t)value;
        return ncref_converter_for(type, NC_INT64)(converted, 1, &negative, 1, 1) == NC_NOERR;
    }
    uint64_t positive = (uint64_t)value;
    return ncref_converter_for(type, NC_UINT64)(converted, 1, &positive, 1, 1) == NC_NOERR;
}

bool ncref_numbers_fit(const struct ncref_numbers *numbers, nc_type type, bool may_round)
{
    union ncref_value converted;
    for (size_t i = 0; i < numbers->count; i++)
        if (!ncref_number_convert(numbers->values[i], type, may_round, &converted))
            return false;
    return true;
}

nc_type ncref_numbers_type(const struct ncref_numbers *numbers)
{
    static const nc_type integers[] = {NC_INT, NC_INT64, NC_UINT64};
    for (size_t i = 0; i < NCREF_COUNT_OF(integers) && !numbers->has_reals; i++)
        if (ncref_numbers_fit(numbers, integers[i], false))
            return integers[i];
    return NC_DOUBLE;
}

int ncref_numbers_put(const struct ncref_numbers *numbers, nc_type type, const char *name,
                      struct ncref_attrs *attrs, struct ncref_error *err)
{
    size_t size = ncref_type_size(type);
    char *values = calloc(numbers->count + 1, size);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < numbers->count; i++)
        ncref_number_convert(numbers->values[i], type, true, values + i * size);
    int status = ncref_attrs_put(attrs, name, type, numbers->count, values, err);
    free(values);
    return status;
}

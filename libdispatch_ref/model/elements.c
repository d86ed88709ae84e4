#include "model/elements.h"

#include "base/utf8.h"
#include "model/types.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static nc_type integer_type(size_t size, bool is_signed)
{
    switch (size) {
    case 2:
        return is_signed ? NC_SHORT : NC_USHORT;
    case 4:
        return is_signed ? NC_INT : NC_UINT;
    case 8:
        return is_signed ? NC_INT64 : NC_UINT64;
    default:
        return is_signed ? NC_BYTE : NC_UBYTE;
    }
}

nc_type ncref_dtype_shown_as(const struct ncref_dtype *dtype)
{
    switch (dtype->kind) {
    case NCREF_KIND_INT:
    case NCREF_KIND_BOOL:
    case NCREF_KIND_DATETIME:
    case NCREF_KIND_TIMEDELTA:
        return integer_type(dtype->size, true);
    case NCREF_KIND_UINT:
        return integer_type(dtype->size, false);
    case NCREF_KIND_FLOAT:
        return dtype->size == 8 ? NC_DOUBLE : NC_FLOAT;
    case NCREF_KIND_BYTES:
        return dtype->size == 1 ? NC_CHAR : NC_STRING;
    case NCREF_KIND_UTF32:
    case NCREF_KIND_VLEN:
        return NC_STRING;
    default:
        return NC_UBYTE;
    }
}

static bool is_time(const struct ncref_dtype *dtype)
{
    return dtype->kind == NCREF_KIND_DATETIME || dtype->kind == NCREF_KIND_TIMEDELTA;
}

/* Months in a unit of a datetime, or 0. CF's months are not the calendar's, so these become days.
 */
static int64_t months_per_unit(const struct ncref_dtype *dtype)
{
    if (dtype->kind != NCREF_KIND_DATETIME)
        return 0;
    return strcmp(dtype->time_unit, "Y") == 0 ? 12 : strcmp(dtype->time_unit, "M") == 0;
}

static int64_t days_per_week_unit(const struct ncref_dtype *dtype)
{
    return strcmp(dtype->time_unit, "W") == 0 ? 7 : 1;
}

const char *ncref_dtype_time_unit(const struct ncref_dtype *dtype)
{
    static const char *const units[][2] = {
        {"Y", "years"},        {"M", "months"},        {"W", "days"},
        {"D", "days"},         {"h", "hours"},         {"m", "minutes"},
        {"s", "seconds"},      {"ms", "milliseconds"}, {"us", "microseconds"},
        {"ns", "nanoseconds"}, {"ps", "picoseconds"},  {"fs", "femtoseconds"},
        {"as", "attoseconds"}};
    if (months_per_unit(dtype) > 0)
        return "days";
    for (size_t i = 0; i < NCREF_COUNT_OF(units); i++)
        if (strcmp(dtype->time_unit, units[i][0]) == 0)
            return units[i][1];
    return NULL;
}

bool ncref_dtype_is_plain(const struct ncref_dtype *dtype)
{
    if (is_time(dtype))
        return dtype->time_scale <= 1 && months_per_unit(dtype) == 0 &&
               days_per_week_unit(dtype) == 1;
    nc_type type = ncref_dtype_shown_as(dtype);
    return dtype->kind == NCREF_KIND_RAW ||
           (type != NC_STRING && ncref_type_size(type) == dtype->size);
}

static bool needs_swap(const struct ncref_dtype *dtype)
{
    return dtype->size > 1 && dtype->big_endian;
}

static void widen_halves(const uint8_t *restrict halves, bool big_endian, size_t count,
                         uint8_t *restrict floats)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t first = halves[2 * i];
        uint32_t second = halves[2 * i + 1];
        uint32_t half = big_endian ? first << 8 | second : second << 8 | first;
        uint32_t magnitude = half & 0x7FFF;
        float subnormal = (float)(int32_t)magnitude * 0x1p-24F;
        uint32_t small;
        memcpy(&small, &subnormal, sizeof small);
        uint32_t exponent_shift = magnitude >= 0x7C00 ? 0xFF - 0x1F : 127 - 15;
        uint32_t bits = magnitude < 0x400 ? small : (magnitude << 13) + (exponent_shift << 23);
        bits |= (half & 0x8000) << 16;
        memcpy(floats + 4 * i, &bits, sizeof bits);
    }
}

static bool scale_time(const struct ncref_dtype *dtype, int64_t ticks, int64_t *value)
{
    if (!NCREF_MUL_FITS(ticks, ncref_max(dtype->time_scale, 1), value) ||
        !NCREF_MUL_FITS(*value, days_per_week_unit(dtype), value))
        return false;
    if (months_per_unit(dtype) == 0)
        return true;
    struct tm date = {.tm_year = 70, .tm_mday = 1};
    if (!NCREF_MUL_FITS(*value, months_per_unit(dtype), &date.tm_mon))
        return false;
    *value = timegm(&date) / 86400;
    return true;
}

static int scale_times(const struct ncref_dtype *dtype, uint8_t *times, size_t count,
                       struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++) {
        int64_t ticks;
        int64_t value;
        memcpy(&ticks, times + i * sizeof ticks, sizeof ticks);
        if (ticks == NCREF_NOT_A_TIME)
            continue;
        if (!scale_time(dtype, ticks, &value))
            return NCREF_FAIL(err, NCREF_ECORRUPT,
                              "the time %" PRId64 " is too large to show in %s", ticks,
                              ncref_dtype_time_unit(dtype));
        memcpy(times + i * sizeof value, &value, sizeof value);
    }
    return NC_NOERR;
}

int ncref_elements_to_numbers(const struct ncref_dtype *dtype, const void *elements, size_t count,
                              void *numbers, struct ncref_error *err)
{
    if (dtype->kind == NCREF_KIND_FLOAT && dtype->size == 2)
        widen_halves(elements, dtype->big_endian, count, numbers);
    else if (dtype->kind != NCREF_KIND_RAW && needs_swap(dtype))
        ncref_swap_bytes(numbers, elements, count, dtype->size);
    else if (numbers != elements)
        memcpy(numbers, elements, count * dtype->size);
    return is_time(dtype) && !ncref_dtype_is_plain(dtype) ? scale_times(dtype, numbers, count, err)
                                                          : NC_NOERR;
}

void ncref_element_to_text(const struct ncref_dtype *dtype, const uint8_t *element,
                           struct ncref_buf *text)
{
    if (dtype->kind == NCREF_KIND_BYTES)
        ncref_buf_append(text, element, strnlen((const char *)element, dtype->size));
    for (size_t at = 0; dtype->kind == NCREF_KIND_UTF32 && at + 4 <= dtype->size; at += 4) {
        uint32_t code;
        memcpy(&code, element + at, sizeof code);
        if (code == 0)
            break;
        char bytes[4];
        code = needs_swap(dtype) ? __builtin_bswap32(code) : code;
        ncref_buf_append(text, bytes, ncref_utf8_put(bytes, code));
    }
    ncref_buf_append(text, "", 1);
}

/* A number of an attribute as the packed numbers would hold it. */
static bool read_packed(const struct ncref_attr *attr, size_t position, nc_type declared,
                        const struct ncref_packing *packing, double *number)
{
    if (!ncref_attr_number(attr, position, number))
        return false;
    if (packing->type != declared && *number < 0)
        *number += ldexp(1, 8 * (int)ncref_type_size(declared));
    if (declared == NC_FLOAT)
        *number = (float)*number;
    return true;
}

static int read_missing(const struct ncref_attrs *attrs, nc_type type,
                        struct ncref_packing *packing, struct ncref_error *err)
{
    const struct ncref_attr *fill = ncref_attrs_find(attrs, "_FillValue");
    /* Without the attribute the default fill marks what was never written, except in bytes. */
    const struct ncref_attr usual = {.type = type,
                                     .length = ncref_type_size(type) > 1 && packing->type == type,
                                     .values = (void *)ncref_type_default_fill(type)};
    packing->missing_count = read_packed(fill ? fill : &usual, 0, type, packing, packing->missing);

    const struct ncref_attr *missing = ncref_attrs_find(attrs, "missing_value");
    double number;
    for (size_t i = 0; read_packed(missing, i, type, packing, &number); i++) {
        if (packing->missing_count == NCREF_MAX_MISSING)
            return NCREF_FAIL(err, NCREF_EBROKEN, "missing_value has more than %d values",
                              NCREF_MAX_MISSING - 1);
        packing->missing[packing->missing_count++] = number;
    }
    return NC_NOERR;
}

/* Limits of another type than packed integers are in physical units, and mask nothing here. */
static void read_limit(const struct ncref_attrs *attrs, const char *name, size_t position,
                       nc_type type, const struct ncref_packing *packing, double *limit)
{
    const struct ncref_attr *attr = ncref_attrs_find(attrs, name);
    bool is_scaled = packing->scale != 1 || packing->offset != 0;
    bool is_real = attr && (attr->type == NC_FLOAT || attr->type == NC_DOUBLE);
    if (attr && !(is_scaled && is_real && attr->type != type))
        read_packed(attr, position, type, packing, limit);
}

int ncref_packing_read(const struct ncref_attrs *attrs, nc_type type, struct ncref_packing *packing,
                       struct ncref_error *err)
{
    *packing = (struct ncref_packing){
        .type = type, .scale = 1, .valid_min = -INFINITY, .valid_max = INFINITY};
    const char *is_unsigned = ncref_attrs_text(attrs, "_Unsigned");
    if (is_unsigned && strcasecmp(is_unsigned, "true") == 0 && type != NC_FLOAT &&
        type != NC_DOUBLE)
        packing->type = integer_type(ncref_type_size(type), false);

    const struct ncref_attr *scale = ncref_attrs_find(attrs, "scale_factor");
    const struct ncref_attr *offset = ncref_attrs_find(attrs, "add_offset");
    if ((scale && !ncref_attr_number(scale, 0, &packing->scale)) ||
        (offset && !ncref_attr_number(offset, 0, &packing->offset)))
        return NCREF_FAIL(err, NCREF_EBROKEN, "scale_factor or add_offset is not a number");
    packing->in_float = (!scale || scale->type == NC_FLOAT) &&
                        (!offset || offset->type == NC_FLOAT) &&
                        (type == NC_FLOAT || ncref_type_size(type) <= 2);

    read_limit(attrs, "valid_min", 0, type, packing, &packing->valid_min);
    read_limit(attrs, "valid_max", 0, type, packing, &packing->valid_max);
    read_limit(attrs, "valid_range", 0, type, packing, &packing->valid_min);
    read_limit(attrs, "valid_range", 1, type, packing, &packing->valid_max);
    return read_missing(attrs, type, packing, err);
}

static bool masks_all_that(const struct ncref_packing *a, const struct ncref_packing *b)
{
    for (size_t i = 0; i < b->missing_count; i++) {
        bool is_masked = false;
        for (size_t j = 0; j < a->missing_count; j++)
            is_masked |=
                a->missing[j] == b->missing[i] || (isnan(a->missing[j]) && isnan(b->missing[i]));
        if (!is_masked)
            return false;
    }
    return true;
}

bool ncref_packing_equals(const struct ncref_packing *a, const struct ncref_packing *b)
{
    return a->type == b->type && a->scale == b->scale && a->offset == b->offset &&
           a->valid_min == b->valid_min && a->valid_max == b->valid_max && masks_all_that(a, b) &&
           masks_all_that(b, a);
}

#define UNPACK_BATCH 512

static void unpack_batch(const struct ncref_packing *packing, const double *restrict numbers,
                         size_t count, double fill, double *restrict values)
{
    double scale = packing->scale;
    double offset = packing->offset;
    if (scale == 1 && offset == 0)
        memcpy(values, numbers, count * sizeof *values);
    else if (packing->in_float)
        for (size_t i = 0; i < count; i++)
            values[i] = (float)numbers[i] * (float)scale + (float)offset;
    else
        for (size_t i = 0; i < count; i++)
            values[i] = numbers[i] * scale + offset;

    double low = packing->valid_min;
    double high = packing->valid_max;
    for (size_t i = 0; i < count; i++)
        values[i] = ((numbers[i] < low) | (numbers[i] > high)) ? fill : values[i];
    for (size_t m = 0; m < packing->missing_count; m++) {
        double missing = packing->missing[m];
        if (isnan(missing))
            for (size_t i = 0; i < count; i++)
                values[i] = isnan(numbers[i]) ? fill : values[i];
        else
            for (size_t i = 0; i < count; i++)
                values[i] = numbers[i] == missing ? fill : values[i];
    }
}

void ncref_unpack(const struct ncref_packing *packing, const void *numbers, size_t count,
                  nc_type type, double fill, void *values)
{
    ncref_converter *widen = ncref_converter_for(NC_DOUBLE, packing->type);
    ncref_converter *narrow = ncref_converter_for(type, NC_DOUBLE);
    double packed[UNPACK_BATCH];
    double unpacked[UNPACK_BATCH];
    for (size_t done = 0; done < count; done += UNPACK_BATCH) {
        size_t batch = ncref_min(count - done, UNPACK_BATCH);
        widen(packed, 1, (const char *)numbers + done * ncref_type_size(packing->type), 1, batch);
        unpack_batch(packing, packed, batch, fill, unpacked);
        narrow((char *)values + done * ncref_type_size(type), 1, unpacked, 1, batch);
    }
}

#include "model/elements.h"

#include "base/utf8.h"
#include "model/types.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

nc_type ncref_dtype_shown_as(const struct ncref_dtype *dtype)
{
    switch (dtype->kind) {
    case NCREF_KIND_INT:
    case NCREF_KIND_BOOL:
    case NCREF_KIND_DATETIME:
    case NCREF_KIND_TIMEDELTA:
        return ncref_integer_type(dtype->size, true);
    case NCREF_KIND_UINT:
        return ncref_integer_type(dtype->size, false);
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
    return months_per_unit(dtype) > 0 ? "days" : ncref_time_unit_in_cf(dtype->time_unit);
}

bool ncref_dtype_is_plain(const struct ncref_dtype *dtype)
{
    if (ncref_dtype_is_time(dtype))
        return dtype->time_scale <= 1 && months_per_unit(dtype) == 0 &&
               days_per_week_unit(dtype) == 1;
    nc_type type = ncref_dtype_shown_as(dtype);
    return dtype->kind == NCREF_KIND_RAW ||
           (type != NC_STRING && ncref_type_size(type) == dtype->size);
}

static void widen_halves(const uint8_t *restrict halves, bool big_endian, size_t count,
                         uint8_t *restrict floats)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t first = halves[2 * i];
        uint32_t second = halves[2 * i + 1];
        float value = ncref_half_to_float(big_endian ? first << 8 | second : second << 8 | first);
        memcpy(floats + i * sizeof value, &value, sizeof value);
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
    else if (dtype->kind != NCREF_KIND_RAW && dtype->big_endian)
        ncref_swap_bytes(numbers, elements, count, dtype->size);
    else if (numbers != elements)
        memcpy(numbers, elements, count * dtype->size);
    return ncref_dtype_is_time(dtype) && !ncref_dtype_is_plain(dtype)
               ? scale_times(dtype, numbers, count, err)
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
        code = dtype->big_endian ? __builtin_bswap32(code) : code;
        ncref_buf_append(text, bytes, ncref_utf8_put(bytes, code));
    }
    ncref_buf_append(text, "", 1);
}

bool ncref_layout_can_be_referenced(const struct ncref_layout *layout)
{
    enum ncref_kind kind = layout->dtype.kind;
    if (kind == NCREF_KIND_STRUCT || kind == NCREF_KIND_RAW || kind == NCREF_KIND_UNKNOWN ||
        (ncref_dtype_is_time(&layout->dtype) && !ncref_dtype_is_plain(&layout->dtype)))
        return false;
    return layout->codecs && !layout->rectilinear &&
           (!layout->unreadable || layout->unreadable->code == NCREF_EUNKNOWN) &&
           (!layout->is_transposed || ncref_layout_is_order_f(layout));
}

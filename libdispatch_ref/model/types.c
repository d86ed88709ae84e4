#include "model/types.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

const char *ncref_type_name(nc_type type)
{
    static const char *const names[] = {"",      "byte",   "char",  "short",  "int",
                                        "float", "double", "ubyte", "ushort", "uint",
                                        "int64", "uint64", "string"};
    return names[type];
}

const void *ncref_type_default_fill(nc_type type)
{
    static const union {
        int8_t i8;
        uint8_t u8;
        int16_t i16;
        uint16_t u16;
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
        float f32;
        double f64;
        const char *text;
    } fills[] = {
        [NC_BYTE] = {.i8 = NC_FILL_BYTE},      [NC_CHAR] = {.i8 = NC_FILL_CHAR},
        [NC_SHORT] = {.i16 = NC_FILL_SHORT},   [NC_INT] = {.i32 = NC_FILL_INT},
        [NC_FLOAT] = {.f32 = NC_FILL_FLOAT},   [NC_DOUBLE] = {.f64 = NC_FILL_DOUBLE},
        [NC_UBYTE] = {.u8 = NC_FILL_UBYTE},    [NC_USHORT] = {.u16 = NC_FILL_USHORT},
        [NC_UINT] = {.u32 = NC_FILL_UINT},     [NC_INT64] = {.i64 = NC_FILL_INT64},
        [NC_UINT64] = {.u64 = NC_FILL_UINT64}, [NC_STRING] = {.text = NC_FILL_STRING},
    };
    return &fills[type];
}

/* C leaves a cast undefined where the number does not fit. These give what netCDF-C's casts give on
 * x86-64: the lowest value of the register's width, which is then cut to the type. */
#define THROUGH_INT32(x) ((int32_t)((((x) >= -0x1p31F) & ((x) < 0x1p31F)) ? (x) : -0x1p31F))
#define THROUGH_INT64(x) ((int64_t)((((x) >= -0x1p63F) & ((x) < 0x1p63F)) ? (x) : -0x1p63F))
#define THROUGH_UINT64(x)                                                                          \
    ((x) >= 0x1p63F ? (uint64_t)THROUGH_INT64((x)-0x1p63F) | ((uint64_t)1 << 63)                   \
                    : (uint64_t)THROUGH_INT64(x))

/* Each sets `y` from `x` and yields whether it did not fit. As in netCDF-C, a real number is
 * compared with the limits rounded to its own type, and NaN always fits. */
#define INTEGER_FROM_INTEGER(TO, FROM, LOW, HIGH, THROUGH)                                         \
    (y = (TO)x, ((FROM)y != x) | ((y > 0) != (x > 0)))
#define INTEGER_FROM_REAL(TO, FROM, LOW, HIGH, THROUGH)                                            \
    (y = (TO)THROUGH(x), (x < (FROM)(LOW)) | (x > (FROM)(HIGH)))
/* Except here, where netCDF-C refuses the float 2^31. */
#define INT_LIMIT (sizeof x == sizeof(float) ? 0x7FFFFF80 : INT32_MAX)
#define REAL_FROM_INTEGER(TO, FROM, LOW, HIGH, THROUGH) (y = (TO)x, 0)
#define REAL_FROM_REAL(TO, FROM, LOW, HIGH, THROUGH)                                               \
    (y = (TO)x, sizeof y < sizeof x && ((x < -FLT_MAX) | (x > FLT_MAX)))

/* The steps are constants in the contiguous call, so that the inlined loop vectorises. */
#define DEFINE_CONVERTER(FROM, FROM_ID, FROM_KIND, TO, TO_ID, TO_KIND, LOW, HIGH, THROUGH)         \
    static inline __attribute__((always_inline)) int TO##_loop_##FROM(                             \
        char *restrict to, ptrdiff_t to_step, const char *restrict from, ptrdiff_t from_step,      \
        size_t count)                                                                              \
    {                                                                                              \
        int outside = 0;                                                                           \
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {                                         \
            FROM x;                                                                                \
            TO y;                                                                                  \
            memcpy(&x, from + i * from_step * (ptrdiff_t)sizeof x, sizeof x);                      \
            outside |= TO_KIND##_FROM_##FROM_KIND(TO, FROM, LOW, HIGH, THROUGH);                   \
            memcpy(to + i * to_step * (ptrdiff_t)sizeof y, &y, sizeof y);                          \
        }                                                                                          \
        return outside ? NC_ERANGE : NC_NOERR;                                                     \
    }                                                                                              \
    static int TO##_from_##FROM(void *to, ptrdiff_t to_step, const void *from,                     \
                                ptrdiff_t from_step, size_t count)                                 \
    {                                                                                              \
        if (count == 1)                                                                            \
            return TO##_loop_##FROM(to, 1, from, 1, 1);                                            \
        if (to_step == 1 && from_step == 1)                                                        \
            return TO##_loop_##FROM(to, 1, from, 1, count);                                        \
        return TO##_loop_##FROM(to, to_step, from, from_step, count);                              \
    }

#define EACH_SOURCE(DO, ...)                                                                       \
    DO(int8_t, NC_BYTE, INTEGER, __VA_ARGS__)                                                      \
    DO(uint8_t, NC_UBYTE, INTEGER, __VA_ARGS__)                                                    \
    DO(int16_t, NC_SHORT, INTEGER, __VA_ARGS__)                                                    \
    DO(uint16_t, NC_USHORT, INTEGER, __VA_ARGS__)                                                  \
    DO(int32_t, NC_INT, INTEGER, __VA_ARGS__)                                                      \
    DO(uint32_t, NC_UINT, INTEGER, __VA_ARGS__)                                                    \
    DO(int64_t, NC_INT64, INTEGER, __VA_ARGS__)                                                    \
    DO(uint64_t, NC_UINT64, INTEGER, __VA_ARGS__)                                                  \
    DO(float, NC_FLOAT, REAL, __VA_ARGS__)                                                         \
    DO(double, NC_DOUBLE, REAL, __VA_ARGS__)

#define EACH_PAIR(DO)                                                                              \
    EACH_SOURCE(DO, int8_t, NC_BYTE, INTEGER, INT8_MIN, INT8_MAX, THROUGH_INT32)                   \
    EACH_SOURCE(DO, uint8_t, NC_UBYTE, INTEGER, 0, UINT8_MAX, THROUGH_INT32)                       \
    EACH_SOURCE(DO, int16_t, NC_SHORT, INTEGER, INT16_MIN, INT16_MAX, THROUGH_INT32)               \
    EACH_SOURCE(DO, uint16_t, NC_USHORT, INTEGER, 0, UINT16_MAX, THROUGH_INT32)                    \
    EACH_SOURCE(DO, int32_t, NC_INT, INTEGER, INT32_MIN, INT_LIMIT, THROUGH_INT32)                 \
    EACH_SOURCE(DO, uint32_t, NC_UINT, INTEGER, 0, UINT32_MAX, THROUGH_INT64)                      \
    EACH_SOURCE(DO, int64_t, NC_INT64, INTEGER, INT64_MIN, INT64_MAX, THROUGH_INT64)               \
    EACH_SOURCE(DO, uint64_t, NC_UINT64, INTEGER, 0, UINT64_MAX, THROUGH_UINT64)                   \
    EACH_SOURCE(DO, float, NC_FLOAT, REAL, 0, 0, 0)                                                \
    EACH_SOURCE(DO, double, NC_DOUBLE, REAL, 0, 0, 0)

/* NOLINTNEXTLINE(bugprone-signed-char-misuse,cert-str34-c): bytes are numbers here */
EACH_PAIR(DEFINE_CONVERTER)

#define DEFINE_COPY(TYPE)                                                                          \
    static int copy_##TYPE(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step,     \
                           size_t count)                                                           \
    {                                                                                              \
        if (count == 1)                                                                            \
            memcpy(to, from, sizeof(TYPE));                                                        \
        else if (to_step == 1 && from_step == 1 && count > 0)                                      \
            memcpy(to, from, count * sizeof(TYPE));                                                \
        else if (to_step == 1 && from_step == 0)                                                   \
            TYPE##_loop_##TYPE(to, 1, from, 0, count);                                             \
        else                                                                                       \
            TYPE##_loop_##TYPE(to, to_step, from, from_step, count);                               \
        return NC_NOERR;                                                                           \
    }

DEFINE_COPY(uint8_t)
DEFINE_COPY(uint16_t)
DEFINE_COPY(uint32_t)
DEFINE_COPY(uint64_t)

/* SSE2 cannot vectorise a loop that compares doubles and stores floats. So this one looks at the
 * floats, and leaves it to the exact converter only where one has reached the limit. */
static int narrow_doubles(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step,
                          size_t count)
{
    int is_in_doubt = to_step != 1 || from_step != 1;
    size_t plain_count = is_in_doubt ? 0 : count;
    for (size_t i = 0; i < plain_count; i++) {
        double x;
        memcpy(&x, (const char *)from + i * sizeof x, sizeof x);
        float y = (float)x;
        is_in_doubt |= fabsf(y) >= FLT_MAX;
        memcpy((char *)to + i * sizeof y, &y, sizeof y);
    }
    return is_in_doubt ? float_from_double(to, to_step, from, from_step, count) : NC_NOERR;
}

static int copy_strings(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step,
                        size_t count)
{
    int status = NC_NOERR;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const char *text;
        memcpy(&text, (const char *)from + i * from_step * (ptrdiff_t)sizeof text, sizeof text);
        char *copy = text ? strdup(text) : NULL;
        if (text && !copy)
            status = NC_ENOMEM;
        memcpy((char *)to + i * to_step * (ptrdiff_t)sizeof copy, &copy, sizeof copy);
    } /* NOLINT(clang-analyzer-unix.Malloc): the copy went to the caller as bytes */
    return status;
}

#define LIST_CONVERTER(FROM, FROM_ID, FROM_KIND, TO, TO_ID, ...)                                   \
    [TO_ID][FROM_ID] = TO##_from_##FROM,

ncref_converter *ncref_converter_for(nc_type to, nc_type from)
{
    static ncref_converter *const between[NC_STRING + 1][NC_STRING + 1] = {
        EACH_PAIR(LIST_CONVERTER)};
    static ncref_converter *const copies[] = {
        [1] = copy_uint8_t, [2] = copy_uint16_t, [4] = copy_uint32_t, [8] = copy_uint64_t};
    if (to == NC_FLOAT && from == NC_DOUBLE)
        return narrow_doubles;
    if (to != from)
        return between[to][from];
    return to == NC_STRING ? copy_strings : copies[ncref_type_size(to)];
}

void ncref_values_free(void *values, nc_type type, size_t count)
{
    for (size_t i = 0; values && type == NC_STRING && i < count; i++)
        free(((char **)values)[i]);
    free(values);
}

nc_type ncref_integer_type(size_t size, bool is_signed)
{
    if (is_signed)
        return size == 8 ? NC_INT64 : size == 4 ? NC_INT : size == 2 ? NC_SHORT : NC_BYTE;
    return size == 8 ? NC_UINT64 : size == 4 ? NC_UINT : size == 2 ? NC_USHORT : NC_UBYTE;
}

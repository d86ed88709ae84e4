/* Casts between numeric types in either byte order and at any alignment, as numpy's astype does
 * them: integers wrap, and floats lose their fraction. */
#ifndef NCREF_PLUGINS_NUMBERS_H
#define NCREF_PLUGINS_NUMBERS_H

#include "plugins/dtype.h"

union ncref_wide {
    uint64_t bits;
    int64_t integer;
    double real;
};

union ncref_single {
    uint32_t bits;
    float real;
};

extern const struct ncref_dtype ncref_float64;

/* Both types pass ncref_dtype_is_number. A float beyond every integer type, or NaN, gives
 * INT64_MIN before it wraps. */
void ncref_numbers_cast(void *to, const struct ncref_dtype *to_type, const void *from,
                        const struct ncref_dtype *from_type, size_t count);

/* The nearest value that a float of 2, 4 or 8 bytes holds. */
double ncref_round_to_float(double value, size_t size);

/* Reverses the bytes of `count` elements of 2, 4 or 8 bytes. `to` may equal `from`. */
void ncref_swap_bytes(void *to, const void *from, size_t count, size_t element_size);

/* A 16-bit float's value. Inline and without branches, so that loops over it vectorise. */
static inline float ncref_half_to_float(uint32_t half)
{
    uint32_t magnitude = half & 0x7FFF;
    union ncref_single subnormal = {.real = (float)(int32_t)magnitude * 0x1p-24F};
    uint32_t exponent_shift = magnitude >= 0x7C00 ? 0xFF - 0x1F : 127 - 15;
    uint32_t bits = magnitude < 0x400 ? subnormal.bits : (magnitude << 13) + (exponent_shift << 23);
    return (union ncref_single){.bits = bits | (half & 0x8000) << 16}.real;
}

#endif

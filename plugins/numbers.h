/* Casts between numeric types in either byte order and at any alignment, as numpy's astype does
 * them: integers wrap, and floats lose their fraction. */
#ifndef NCREF_PLUGINS_NUMBERS_H
#define NCREF_PLUGINS_NUMBERS_H

#include "plugins/dtype.h"

extern const struct ncref_dtype ncref_float64;

/* Both types pass ncref_dtype_is_number. A float beyond every integer type, or NaN, gives
 * INT64_MIN before it wraps. */
void ncref_numbers_cast(void *to, const struct ncref_dtype *to_type, const void *from,
                        const struct ncref_dtype *from_type, size_t count);

/* The nearest value that a float of 2, 4 or 8 bytes holds. */
double ncref_round_to_float(double value, size_t size);

#endif

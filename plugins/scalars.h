/* Single numbers of any stored type. A long double holds each of them exactly. */
#ifndef NCREF_PLUGINS_SCALARS_H
#define NCREF_PLUGINS_SCALARS_H

#include "plugins/numbers.h"

/* Stores a number that is spelled as a fill_value of Zarr v2 or v3. False if the type lacks it. */
bool ncref_scalar_parse(const struct ncref_item *value, const struct ncref_dtype *type,
                        uint8_t *element);

long double ncref_scalar_load(const uint8_t *element, const struct ncref_dtype *type);
/* The type must hold the value. */
void ncref_scalar_store(long double value, const struct ncref_dtype *type, uint8_t *element);

/* The least and the greatest finite value of a type. */
long double ncref_scalar_least(const struct ncref_dtype *type);
long double ncref_scalar_most(const struct ncref_dtype *type);

#endif

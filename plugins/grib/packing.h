/* Checks of a field's packed values. ecCodes believes the counts and widths that a message states,
 * and would read and write wherever they lead. */
#ifndef NCREF_PLUGINS_GRIB_PACKING_H
#define NCREF_PLUGINS_GRIB_PACKING_H

#include "plugins/grib/field.h"

/* `points` is the number that the field must have. */
int ncref_grib_check_packing(const struct ncref_grib_field *field, uint64_t points,
                             struct ncref_error *err);

/* Whether a checked field of edition 2 is a constant in complex packing. */
bool ncref_grib_has_no_groups(const struct ncref_grib_field *field);

#endif

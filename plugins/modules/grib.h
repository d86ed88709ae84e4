/* What the module grib.so exports. It alone links ecCodes. */
#ifndef NCREF_PLUGINS_MODULES_GRIB_H
#define NCREF_PLUGINS_MODULES_GRIB_H

#include <stddef.h>
#include <stdint.h>

enum ncref_grib_part { NCREF_GRIB_VALUES, NCREF_GRIB_LATITUDES, NCREF_GRIB_LONGITUDES };

/* Fills exactly `count` doubles from one message, the missing ones with NaN. Returns null, or the
 * cause of failure as lasting text. Any thread may call it. */
typedef const char *ncref_grib_decoder(const uint8_t *message, size_t size,
                                       enum ncref_grib_part part, double *values, size_t count);

__attribute__((visibility("default"))) ncref_grib_decoder ncref_grib_decode;

#endif

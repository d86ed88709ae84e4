/* netCDF's atomic types, and conversion between them as its HDF5 backend does it. */
#ifndef NCREF_MODEL_TYPES_H
#define NCREF_MODEL_TYPES_H

#include "base/strided.h"

#include <netcdf.h>
#include <stdbool.h>
#include <stddef.h>

static inline bool ncref_type_is_atomic(nc_type type)
{
    return type >= NC_BYTE && type <= NC_STRING;
}

static inline bool ncref_type_is_number(nc_type type)
{
    return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR;
}

/* The size in memory of an atomic type. */
static inline size_t ncref_type_size(nc_type type)
{
    static const unsigned char sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8, sizeof(char *)};
    return sizes[type];
}

/* The integer type of 1, 2, 4 or 8 bytes. */
nc_type ncref_integer_type(size_t size, bool is_signed);

/* An atomic type's name in CDL: "byte" to "string". */
const char *ncref_type_name(nc_type type);

/* netCDF's default fill value, in the type's size. For NC_STRING it is a pointer to "". */
const void *ncref_type_default_fill(nc_type type);

/* Frees a malloc array of values, and the strings in it. Accepts null. */
void ncref_values_free(void *values, nc_type type, size_t count);

/* For two numeric types, or two equal ones. It converts all values, then returns NC_ERANGE if any
 * did not fit. Strings are copied with malloc; one that cannot be is null, and the result is
 * NC_ENOMEM. A null string stays null. */
ncref_converter *ncref_converter_for(nc_type to, nc_type from);

#endif

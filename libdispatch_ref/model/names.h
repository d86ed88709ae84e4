/* Names that netCDF can write. */
#ifndef NCREF_MODEL_NAMES_H
#define NCREF_MODEL_NAMES_H

#include "base/error.h"
#include "base/map.h"

#include <stdbool.h>

#define NCREF_ANONYMOUS_DIM "_Anonymous_Dim" /* as netCDF-C calls them */
/* In HDF5, netCDF-4 puts this before a variable that has a dimension's name but other dimensions.
 */
#define NCREF_NON_COORDINATE "_nc4_non_coord_"
/* And so it begins the NAME of a scale that is no variable. */
#define NCREF_DIMENSION_ONLY "This is a netCDF dimension but not a netCDF variable."

struct ncref_name {
    char text[NC_MAX_NAME + 1];
};

/* `wanted`, with '_' for each byte that netCDF forbids and in front of a forbidden first character,
 * cut to netCDF's limit. */
struct ncref_name ncref_name_legal(const char *wanted);

/* The same, but a name that a netCDF file had is kept, since old files break today's rules. */
struct ncref_name ncref_name_shown(const char *stored, bool is_from_netcdf);

/* NAME_NUMBER, with the name cut to make room if need be. */
struct ncref_name ncref_name_numbered(const char *name, uint64_t number);

/* `name`, or NAME_2, NAME_3 and so on if it is a key of `taken`. */
struct ncref_name ncref_name_unused(const struct ncref_name *name, const struct ncref_map *taken);
/* Turns `name` into that, and adds it to `taken`. */
int ncref_name_claim(struct ncref_name *name, struct ncref_map *taken, struct ncref_error *err);

/* Whether a list such as "tas,/g/pr" has a variable of the group at `path`: by its name, or by its
 * own path with or without the first slash. The list may be null. */
bool ncref_names_list(const char *list, const char *path, const char *name);

/* Whether a tool invented the name for a dimension that had none. */
bool ncref_dim_name_is_made_up(const char *name);

/* Whether netCDF-4 keeps an attribute of this name for itself. */
bool ncref_attr_name_is_reserved(const char *name);

#endif

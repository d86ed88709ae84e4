/* Reads the fields of a scanned GRIB file back from its variables. A join gets only data sets,
 * since those are what the cache keeps and what ranks exchange. */
#ifndef NCREF_JOIN_GRIB_FIELDS_H
#define NCREF_JOIN_GRIB_FIELDS_H

#include "join/inputs/inputs.h"
#include "sources/grib/inventory.h"

struct ncref_grib_fields {
    bool is_by_valid_time;
    struct ncref_grib_inventory inventory; /* which borrows from the inputs */
    struct ncref_map locations;            /* only keys, which the fields point to */
    struct ncref_dataset *merged;          /* gets the coordinates of their grids */
};

int ncref_grib_fields_add(struct ncref_grib_fields *fields, const struct ncref_join_input *input,
                          struct ncref_error *err);

#endif

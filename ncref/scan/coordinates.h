/* Which variables a set holds itself: those that programs read on opening, and that joins need. */
#ifndef NCREF_SCAN_COORDINATES_H
#define NCREF_SCAN_COORDINATES_H

#include "model/dataset.h"

/* Collects the small ones among scalars, coordinates, their bounds and WRF's Times. The map is
 * reset without a function. */
int ncref_coordinates_find(const struct ncref_dataset *dataset, struct ncref_map *coordinates,
                           struct ncref_error *err);
bool ncref_coordinates_have(const struct ncref_map *coordinates, const struct ncref_var *var);

#endif

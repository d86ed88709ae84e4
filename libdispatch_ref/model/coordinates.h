/* Coordinates: the variables that programs read on opening and that joins need, so that a set holds
 * them itself. */
#ifndef NCREF_MODEL_COORDINATES_H
#define NCREF_MODEL_COORDINATES_H

#include "model/dataset.h"

/* Collects the small ones among scalars, coordinates, their bounds and WRF's Times. The map is
 * reset without a function. */
int ncref_coordinates_find(const struct ncref_dataset *dataset, struct ncref_map *coordinates,
                           struct ncref_error *err);
bool ncref_coordinates_have(const struct ncref_map *coordinates, const struct ncref_var *var);

/* By its name, or by its coordinate variable's units, axis or standard name. */
bool ncref_dim_is_time(const struct ncref_dim *dim);

#endif

/* A Zarr array's metadata, v2 or v3, as a layout. */
#ifndef NCREF_SOURCES_ZARR_ARRAY_ARRAY_H
#define NCREF_SOURCES_ZARR_ARRAY_ARRAY_H

#include "model/layout.h"

/* Parses a .zarray or an array's zarr.json. Fails only if not even the shape makes sense. */
int ncref_array_parse(const struct ncref_item *metadata, struct ncref_layout **array,
                      struct ncref_error *err);

/* Refuses the zarr.json of a group or array that has a member which a reader must understand. */
int ncref_node_check_v3(const struct ncref_item *metadata, struct ncref_error *err);

#endif

/* Reading the metadata of a store that is not consolidated, a level of groups at a time. */
#ifndef NCREF_SOURCES_ZARR_WALK_H
#define NCREF_SOURCES_ZARR_WALK_H

#include "sources/zarr/store.h"

/* Adds everything but the root's .zgroup, .zarray or zarr.json, which the store already has.
 * `consolidated` may be null. It says where else to look, so the store need not be one that can be
 * listed. */
int ncref_zarr_walk(struct ncref_store *store, int zarr_format,
                    const struct ncref_store *consolidated, struct ncref_error *err);

#endif

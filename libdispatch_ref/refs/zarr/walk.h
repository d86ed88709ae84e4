/* Reading the metadata of a store that is not consolidated, a level of groups at a time. */
#ifndef NCREF_REFS_ZARR_WALK_H
#define NCREF_REFS_ZARR_WALK_H

#include "refs/store.h"

/* Adds everything but the root's .zgroup, .zarray or zarr.json, which the store already has. */
int ncref_zarr_walk(struct ncref_store *store, int zarr_format, struct ncref_error *err);

#endif

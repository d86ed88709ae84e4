/* Steps of opening a Zarr store, which source.c runs. */
#ifndef NCREF_SOURCES_ZARR_STEPS_H
#define NCREF_SOURCES_ZARR_STEPS_H

#include "sources/zarr/store.h"

/* walk.c: adds all documents but the root's .zgroup, .zarray or zarr.json, which the store already
 * has. `consolidated` may be null. It says where else to look, so the store need not be one that
 * can be listed. */
int ncref_zarr_walk(struct ncref_store *store, int zarr_format,
                    const struct ncref_store *consolidated, struct ncref_error *err);

/* nczarr.c: rewrites each .zarray in which NCZarr does not say what its chunks hold. */
int ncref_nczarr_correct(struct ncref_store *store, struct ncref_error *err);

/* written.c: moves the records of what `ncref copy` wrote from groups to their arrays. Of each that
 * still holds, the ranges of objects that were left out become its array's `refs`. */
int ncref_written_read(struct ncref_store *store, struct ncref_error *err);

#endif

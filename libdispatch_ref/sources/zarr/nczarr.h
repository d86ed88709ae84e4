/* netCDF-C's own dialect of Zarr v2. */
#ifndef NCREF_SOURCES_ZARR_NCZARR_H
#define NCREF_SOURCES_ZARR_NCZARR_H

#include "sources/zarr/store.h"

/* Rewrites each .zarray in which NCZarr does not say what its chunks hold, so that it does. */
int ncref_nczarr_correct(struct ncref_store *store, struct ncref_error *err);

#endif

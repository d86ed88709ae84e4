/* From Zarr's terms to netCDF's. */
#ifndef NCREF_SOURCES_ZARR_IMPORT_H
#define NCREF_SOURCES_ZARR_IMPORT_H

#include "sources/zarr/store.h"

/* Describes a store, and retains it. Fetches nothing. Follows the RECORD_DIM setting. */
int ncref_dataset_import(struct ncref_store *store, struct ncref_dataset **dataset,
                         struct ncref_error *err);

#endif

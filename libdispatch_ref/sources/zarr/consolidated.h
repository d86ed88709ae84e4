/* Metadata that one document holds for a whole store. Both functions take their argument apart. */
#ifndef NCREF_SOURCES_ZARR_CONSOLIDATED_H
#define NCREF_SOURCES_ZARR_CONSOLIDATED_H

#include "sources/zarr/store.h"

/* `zmetadata` is the document of a Zarr v2 store or of a Parquet reference store. */
int ncref_store_add_consolidated_v2(struct ncref_store *store, struct ncref_item *zmetadata,
                                    struct ncref_error *err);

/* `consolidated` is the member "consolidated_metadata" of the root's zarr.json. */
int ncref_store_add_consolidated_v3(struct ncref_store *store, struct ncref_item *consolidated,
                                    struct ncref_error *err);

/* Removes that member from a zarr.json and returns it, or null if it holds no documents. */
struct ncref_item *ncref_take_consolidated_v3(struct ncref_item *document);

#endif

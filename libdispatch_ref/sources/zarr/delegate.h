/* Zarr's documents with a chunk index of another form's own, as in an Icechunk repository.
 *
 * The source takes these steps:
 *
 * 1. ncref_store_new_delegating. It may then set the store's `state` and `free_state`.
 * 2. ncref_store_add_metadata_text for each "PATH/zarr.json".
 * 3. For each of the store's nodes that has an `array`, it points `objects` to an index of its own,
 *    which lasts as long as the store. Without one, all chunks are absent.
 * 4. ncref_store_seal, ncref_dataset_import and ncref_store_release.
 *
 * That index locates *objects*: what Zarr would store under one key. They are the array's chunks,
 * or its shards if it has any, and are numbered in C order in the grid of ncref_object_grid. An
 * object may be inline, a range or a whole target, and may have conditions. Only `ops` is read, of
 * which locate, each_ref and, with pages, parse_page. Page numbers must be below 2^63.
 *
 * The source needs to know nothing of shards. Their indexes are found and read here. */
#ifndef NCREF_SOURCES_ZARR_DELEGATE_H
#define NCREF_SOURCES_ZARR_DELEGATE_H

#include "sources/zarr/store.h"

/* `form` is borrowed. A reference with `is_key` names an object below `location`. */
int ncref_store_new_delegating(const struct ncref_settings *settings, const char *location,
                               const char *form, struct ncref_store **store,
                               struct ncref_error *err);

/* Fills `grid` with the number of objects along each axis. */
void ncref_object_grid(const struct ncref_layout *array, uint64_t *grid);

#endif

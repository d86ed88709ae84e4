/* The record of which chunks or shards `ncref copy` wrote for an array (docs/sets.md). */
#ifndef NCREF_SOURCES_ZARR_WRITTEN_H
#define NCREF_SOURCES_ZARR_WRITTEN_H

#include "sources/zarr/store.h"

/* An array's attribute: {"shape": [30, 500], "except": [[FIRST, COUNT], ...]}. */
#define NCREF_WRITTEN "_ncref_written"
/* xarray would show that attribute on a v3 array, and then fail to write it to netCDF. So a v3
 * group stores its arrays' records in this attribute, by the arrays' names. */
#define NCREF_MEMBERS_WRITTEN "_ncref_arrays_written"

/* Moves the records that groups store to their arrays, so that both formats look alike. Each that
 * still holds then becomes its array's `refs`. */
int ncref_written_read(struct ncref_store *store, struct ncref_error *err);

/* Whether the record, which may be null, says that a chunk or shard was written. */
bool ncref_written_has(const void *record, uint64_t object);

/* The record of an array with this metadata that was written whole. Null without memory. */
struct ncref_item *ncref_written_new_record(const struct ncref_item *metadata);

#endif

/* The documents of a source that was read from Zarr's, for what netCDF's terms cannot say. The rest
 * of write/ sees that source's `store` only through these calls. */
#ifndef NCREF_WRITE_ZARR_ORIGINAL_H
#define NCREF_WRITE_ZARR_ORIGINAL_H

#include "write/zarr/documents.h"

/* netCDF shows nested attributes as text, but they were JSON and stay so. `attrs` are those from
 * which `documents` were exported. Does nothing for other sources. */
int ncref_original_restore_nested(const struct ncref_dataset *source,
                                  const struct ncref_attrs *attrs,
                                  struct ncref_documents *documents, struct ncref_error *err);

/* Whether the source is a Zarr store that netCDF had no part in. The calls below are for such a
 * source. They keep paths, types and attributes, and move only what the two Zarr formats keep in
 * different places. */
bool ncref_is_plain_zarr(const struct ncref_dataset *source);

/* The path of the next group, parents first, or null. *cursor starts at 0. */
const char *ncref_original_next_group(const struct ncref_dataset *source, size_t *cursor);
/* The name that an array gives an axis, or null. */
const char *ncref_original_dim_name(const struct ncref_chunk_index *array, int axis);

/* Each fills zeroed documents, which the caller resets also after a failure. `var` is a variable
 * that shows the array, or null. `storage` gives the new shape, chunks and codecs. */
int ncref_original_group(const struct ncref_dataset *source, const char *path, int zarr_format,
                         struct ncref_documents *documents, struct ncref_error *err);
int ncref_original_array(const struct ncref_chunk_index *array, const struct ncref_var *var,
                         const struct ncref_zarr_layout *storage, struct ncref_documents *documents,
                         struct ncref_error *err);

#endif

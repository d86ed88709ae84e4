/* Variables whose values a set holds itself, as one chunk that is compressed if it is large. */
#ifndef NCREF_WRITE_ZARR_INLINE_H
#define NCREF_WRITE_ZARR_INLINE_H

#include "write/zarr/documents.h"

/* Adds a variable to a memory store that is being made, from all its values in C order. */
int ncref_export_values(const struct ncref_var *var, const void *values, struct ncref_store *store,
                        struct ncref_error *err);

/* The same from stored elements as plugins/pipeline.h lays them out. Of `layout`, only `dtype` and
 * `big_endian` count. */
int ncref_export_elements(const struct ncref_var *var, struct ncref_zarr_layout layout,
                          const void *elements, size_t size, struct ncref_store *store,
                          struct ncref_error *err);

#endif

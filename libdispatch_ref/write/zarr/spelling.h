/* How Zarr's JSON spells types, values and attributes. What returns an item gives null without
 * memory. */
#ifndef NCREF_WRITE_ZARR_SPELLING_H
#define NCREF_WRITE_ZARR_SPELLING_H

#include "model/dataset.h"

/* A `dtype` for v2, or a `data_type` for v3. A struct must be a complex number. */
struct ncref_item *ncref_export_dtype(const struct ncref_dtype *dtype, int zarr_format);
/* v3's {"name": NAME, "configuration": CONFIGURATION}. Takes `configuration` over. */
struct ncref_item *ncref_export_extension(const char *name, struct ncref_item *configuration);
/* A list of the lengths, each raised to `least`. */
struct ncref_item *ncref_export_lengths(const uint64_t *lengths, int rank, uint64_t least);

/* One number. With `is_strict`, NaN and the infinities are strings, as Zarr's fill_value wants. */
struct ncref_item *ncref_export_number(nc_type type, const void *value, bool is_strict);
struct ncref_item *ncref_export_base64(const void *bytes, size_t size);

/* An object of the attributes, and last the annotation of their types. `var` is null for a group's.
 */
struct ncref_item *ncref_export_attrs(const struct ncref_attrs *attrs, const struct ncref_var *var,
                                      int zarr_format);

#endif

/* netCDF attributes and values as JSON. */
#ifndef NCREF_WRITE_ZARR_ATTRS_H
#define NCREF_WRITE_ZARR_ATTRS_H

#include "model/dataset.h"

/* One number. With `is_strict`, NaN and the infinities are strings, as Zarr's fill_value wants. */
struct ncref_item *ncref_export_number(nc_type type, const void *value, bool is_strict);
struct ncref_item *ncref_export_base64(const void *bytes, size_t size);

/* Adds attributes to `object`, and the annotation of their types. `var` is null for a group's. */
bool ncref_export_attrs(const struct ncref_attrs *attrs, const struct ncref_var *var,
                        int zarr_format, struct ncref_item *object);

#endif

/* Zarr's types that netCDF lacks, such as bool, float16, complex and datetime: how a copy reads
 * their elements unchanged, and how the other Zarr format spells them. */
#ifndef NCREF_COPY_PLAN_VIEW_H
#define NCREF_COPY_PLAN_VIEW_H

#include "model/dataset.h"

/* Adds a variable to `source` whose values are the stored bytes of an array of fixed-size elements.
 * `knows_fill` is false if it would read absent chunks wrongly. */
int ncref_view_add(struct ncref_dataset *source, const struct ncref_node *node,
                   const struct ncref_var **view, bool *knows_fill, struct ncref_error *err);

/* The array's `dtype` for v2, or its `data_type` for v3. */
int ncref_view_spell_type(const struct ncref_node *node, int zarr_format,
                          struct ncref_item **spelling, struct ncref_error *err);

/* The array's `fill_value` in either format; null without memory. */
struct ncref_item *ncref_view_spell_fill(const struct ncref_node *node, int zarr_format);

#endif

/* How each Zarr format spells an array's type and fill value. That includes the types that netCDF
 * lacks, such as bool, float16, complex and datetime. */
#ifndef NCREF_WRITE_ZARR_SPELLING_H
#define NCREF_WRITE_ZARR_SPELLING_H

#include "sources/zarr/store.h"

/* The array's `dtype` for v2, or its `data_type` for v3. */
int ncref_spell_type(const struct ncref_node *node, int zarr_format, struct ncref_item **spelling,
                     struct ncref_error *err);

/* The array's `fill_value`; null without memory. */
struct ncref_item *ncref_spell_fill(const struct ncref_node *node, int zarr_format);

#endif

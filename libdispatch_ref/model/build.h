/* Giving variables their values, in a data set whose chunk indexes are in memory.
 *
 * Define groups, dimensions, variables and attributes with model/dataset.h. Then give each variable
 * its segments in order, put references into their indexes in any order, and seal the data set.
 * After that it can be read, joined or written. A reference takes 16 bytes. */
#ifndef NCREF_MODEL_BUILD_H
#define NCREF_MODEL_BUILD_H

#include "model/dataset.h"

/* Appends a segment that shows a new stored array, which has no chunks yet. Takes `layout` over,
 * also on failure. `placement` may be null. The data set owns the index. */
int ncref_var_add_array(struct ncref_dataset *dataset, struct ncref_var *var,
                        struct ncref_layout *layout, const struct ncref_placement *placement,
                        struct ncref_chunk_index **index, struct ncref_error *err);

/* Copies a reference with its bytes or pieces, but not its conditions, which belong in the data
 * set's fingerprints. A later one for the same chunk wins. */
int ncref_index_put(struct ncref_chunk_index *index, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err);

/* Gives a variable one inline chunk, which is compressed if it is large. The first takes all its
 * values in C order. The second takes stored elements, as plugins/pipeline.h lays them out. */
int ncref_var_put_values(struct ncref_dataset *dataset, struct ncref_var *var, const void *values,
                         struct ncref_error *err);
int ncref_var_put_elements(struct ncref_dataset *dataset, struct ncref_var *var,
                           struct ncref_dtype dtype, const void *elements, size_t size,
                           struct ncref_error *err);

/* Comes after the last reference is put, and before the first is looked up. */
void ncref_dataset_seal(struct ncref_dataset *dataset);

#endif

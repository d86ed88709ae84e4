/* From values to one of the destination's chunks as it is stored. A chunk of nothing but the
 * destination's fill_value is left out: `bytes` then stays zeroed. */
#ifndef NCREF_COPY_WRITE_ENCODE_H
#define NCREF_COPY_WRITE_ENCODE_H

#include "copy/plan/plan.h"

/* `values` are those of `elements`, which hold all that the array has of the chunk. */
int ncref_encode_chunk(const struct ncref_copy_array *array, const struct ncref_region *elements,
                       const uint8_t *values, uint64_t chunk, struct ncref_block *bytes,
                       struct ncref_error *err);

/* For a chunk that a passing segment does not have. */
int ncref_encode_absent(const struct ncref_copy_array *array, const struct ncref_segment *segment,
                        struct ncref_block *bytes, struct ncref_error *err);

#endif

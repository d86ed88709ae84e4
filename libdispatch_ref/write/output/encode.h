/* From values to chunks as they are stored. A chunk of nothing but the fill_value is left out: its
 * bytes then stay zeroed. */
#ifndef NCREF_WRITE_OUTPUT_ENCODE_H
#define NCREF_WRITE_OUTPUT_ENCODE_H

#include "write/output/output.h"

struct ncref_output_chunk {
    uint64_t number;
    uint64_t object; /* the number of its shard, or its own */
    struct ncref_block bytes;
};

/* Gives each chunk its bytes, on all cores. `values` are those of the box `elements` in C order,
 * which holds all that the array has of these chunks. */
int ncref_encode_chunks(const struct ncref_output_array *array, const struct ncref_region *elements,
                        const void *values, struct ncref_output_chunk *chunks, size_t count,
                        struct ncref_error *err);

/* Encodes a chunk that has one value throughout, or zeros if that is null. Not for text. */
int ncref_encode_constant(const struct ncref_output_array *array, const void *value,
                          struct ncref_block *bytes, struct ncref_error *err);

#endif

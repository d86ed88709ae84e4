/* A chunk's stored bytes as values: the whole chunk, in C order and the variable's type. */
#ifndef NCREF_MODEL_VALUES_H
#define NCREF_MODEL_VALUES_H

#include "model/dataset.h"

/* Decodes into `values`, which has room for exactly the chunk. Not for NC_STRING. */
int ncref_values_decode_into(const struct ncref_var *var, const struct ncref_segment *segment,
                             uint64_t chunk, const uint8_t *bytes, size_t size, void *values,
                             struct ncref_error *err);

/* Decodes into a new block. For NC_STRING it starts with a pointer for each value, and the text
 * that they point to lies in the same block. */
int ncref_values_decode(const struct ncref_var *var, const struct ncref_segment *segment,
                        uint64_t chunk, const uint8_t *bytes, size_t size,
                        struct ncref_block *values, struct ncref_error *err);

#endif

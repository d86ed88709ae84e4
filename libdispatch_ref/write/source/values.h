/* Reads an array of the plan from the source: its values, or its chunks as they are stored. */
#ifndef NCREF_WRITE_SOURCE_VALUES_H
#define NCREF_WRITE_SOURCE_VALUES_H

#include "read/reader.h"
#include "write/plan/plan.h"

struct ncref_copy_reader {
    const struct ncref_dataset *source;
    struct ncref_reader *engine;
    uint64_t decoding_bytes; /* for the chunks that one call decodes by itself */
};

/* Reads a box of the source into `values`, in C order. */
int ncref_copy_read(const struct ncref_copy_reader *reader, const struct ncref_copy_array *array,
                    const struct ncref_region *box, void *values, struct ncref_error *err);

/* Fetches chunks of one segment into zeroed blocks, which the caller resets also after a failure.
 * The block of an absent chunk stays zeroed. */
int ncref_copy_fetch(const struct ncref_copy_reader *reader, const struct ncref_copy_array *array,
                     const struct ncref_segment *segment, const uint64_t *chunks, size_t count,
                     struct ncref_block *stored, struct ncref_error *err);

/* Names the chunk in the message, if `status` is a failure. Returns `status`. */
int ncref_copy_blame_chunk(const struct ncref_segment *segment, uint64_t chunk, int status,
                           struct ncref_error *err);

#endif

/* A block of the destination's chunks: read from the source, and brought into their stored form. */
#ifndef NCREF_COPY_WRITE_BLOCK_H
#define NCREF_COPY_WRITE_BLOCK_H

#include "copy/plan/plan.h"
#include "read/reader.h"

struct ncref_piece {
    uint64_t chunk;           /* its number in the destination */
    size_t object;            /* its object's number within the task */
    struct ncref_block bytes; /* as stored; zeroed for a chunk that is left out */
};

/* The caller zeroes it and fills the first part. */
struct ncref_copy_block {
    const struct ncref_copy_array *array;
    struct ncref_reader *reader;
    struct ncref_region chunks;
    uint64_t string_bytes, string_step; /* see ncref_blocking */

    struct ncref_piece *pieces; /* object by object, but for those that are done */
    size_t piece_count;
    struct ncref_region elements; /* in the destination */
    bool passes;
    struct ncref_block values; /* of `elements`, unless the block passes */
};

/* Lists the pieces, and reads the values if they are needed and no strings. `objects` are those of
 * the task. */
int ncref_copy_block_load(struct ncref_copy_block *block, const struct ncref_region *objects,
                          struct ncref_error *err);

/* Gives a run of the block's pieces their bytes, on all cores. Long strings lower *count. */
int ncref_copy_block_store(struct ncref_copy_block *block, struct ncref_piece *pieces,
                           size_t *count, struct ncref_error *err);

void ncref_copy_block_reset(struct ncref_copy_block *block);

#endif

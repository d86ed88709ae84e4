/* A box of the output's chunks that one read of the source fills. */
#ifndef NCREF_WRITE_SOURCE_BLOCK_H
#define NCREF_WRITE_SOURCE_BLOCK_H

#include "write/output/encode.h"
#include "write/source/blocking.h"
#include "write/source/values.h"

/* The caller zeroes it and fills the first part. */
struct ncref_copy_block {
    const struct ncref_copy_array *array;
    const struct ncref_copy_reader *reader;
    const struct ncref_blocking *blocking;
    struct ncref_region box; /* in chunks */

    struct ncref_output_chunk *chunks; /* object by object, but for those that are written */
    size_t chunk_count;
    struct ncref_region elements; /* the same box in the output's elements */
    bool passes;                  /* the source's chunks are taken as they are stored */
    struct ncref_block values;    /* of `elements`, unless the block passes */
};

/* Lists the chunks, and reads their values unless these are strings or not needed. */
int ncref_copy_block_load(struct ncref_copy_block *block, struct ncref_error *err);

/* Gives a run of the block's chunks their bytes. Long strings lower *count. */
int ncref_copy_block_encode(struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                            size_t *count, struct ncref_error *err);

void ncref_copy_block_reset(struct ncref_copy_block *block);

#endif

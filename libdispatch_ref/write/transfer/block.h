/* How an array's work is divided.
 *
 * A block is a box of the destination's chunks that one read fills. A task is a box of whole
 * objects: one block, or the blocks that are appended in turn to shards larger than a block.
 * Processes share out tasks. A block's chunks are encoded and handed on in waves, so that few exist
 * twice in memory. */
#ifndef NCREF_WRITE_TRANSFER_BLOCK_H
#define NCREF_WRITE_TRANSFER_BLOCK_H

#include "read/cells/grid.h"
#include "write/transfer/transfer.h"

#define NCREF_MOST_WORKERS 8

struct ncref_copy_limits {
    struct ncref_copy_share share;
    bool is_source_local, is_destination_local;
    /* These three stay within the share's memory. */
    uint64_t engine_bytes;
    uint64_t upload_bytes; /* whole objects on their way */
    uint64_t block_bytes;  /* all blocks and open shards */
    uint64_t batch_bytes;  /* a block this large is worth a read of its own */
};

struct ncref_copy_limits ncref_copy_limits_for(struct ncref_copy_share share,
                                               const struct ncref_destination *destination);

struct ncref_blocking {
    const struct ncref_copy_array *array;
    const struct ncref_copy_limits *limits;
    int rank;
    const uint64_t *grid;     /* of the destination's chunks */
    struct ncref_grid source; /* how the engine divides the source */
    uint64_t chunk_bytes;     /* this and the next unencoded */
    uint64_t object_bytes;
    uint64_t share_chunks; /* one process's part of the array */

    uint64_t block[NCREF_MAX_RANK]; /* both in chunks */
    uint64_t task[NCREF_MAX_RANK];
    uint64_t task_grid[NCREF_MAX_RANK];
    uint64_t wave_chunks;
    uint64_t workers;      /* the most threads that each work on one of its blocks */
    bool streams;          /* objects are shards too large to put together in memory */
    uint64_t writer_bytes; /* what one open shard may hold */
    uint64_t block_cost;   /* in bytes of memory */
    uint64_t task_cost;
};

/* For an array that is not empty. */
void ncref_blocking_choose(const struct ncref_copy_array *array,
                           const struct ncref_copy_limits *limits, struct ncref_blocking *blocking);

/* The caller zeroes it and fills the first part. */
struct ncref_copy_block {
    const struct ncref_copy_array *array;
    const struct ncref_copy_reader *reader;
    const struct ncref_blocking *blocking;
    struct ncref_region box; /* in chunks */

    struct ncref_output_chunk *chunks; /* object by object, but for those that are written */
    size_t chunk_count;
    struct ncref_region elements; /* the same box in the output's elements */
    bool passes_through;          /* the source's chunks are taken as they are stored */
    struct ncref_block values;    /* of `elements`, unless the block passes through */
};

/* Lists the chunks, and reads their values unless these are strings or not needed. */
int ncref_copy_block_load(struct ncref_copy_block *block, struct ncref_error *err);
/* Gives a run of the block's chunks their bytes. Long strings lower *count, down to 1. */
int ncref_copy_block_encode(struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                            size_t *count, struct ncref_error *err);
void ncref_copy_block_reset(struct ncref_copy_block *block);

/* Two ways to do that: for text, and with the chunks that a segment holds as they are stored. */
int ncref_copy_strings(const struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                       size_t *count, struct ncref_error *err);
int ncref_copy_stored(const struct ncref_copy_block *block, const struct ncref_segment *segment,
                      struct ncref_output_chunk *chunks, size_t count, struct ncref_error *err);

#endif

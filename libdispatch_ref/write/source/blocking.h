/* How an array's work is divided.
 *
 * A block is a box of the destination's chunks that one read fills. A task is a box of whole
 * objects: one block, or the blocks that are appended in turn to shards larger than a block.
 * Processes share out tasks. A block's chunks are encoded and handed on in waves, so that few exist
 * twice in memory. */
#ifndef NCREF_WRITE_SOURCE_BLOCKING_H
#define NCREF_WRITE_SOURCE_BLOCKING_H

#include "write/plan/plan.h"

#define NCREF_MOST_LANES 8

/* What one of a copy's processes does. All but `index` is the same in each. */
struct ncref_copy_share {
    size_t index, count;
    uint64_t memory_bytes;
    uint64_t threads;
};

struct ncref_copy_limits {
    struct ncref_copy_share share;
    /* These three stay within the share's memory. */
    uint64_t engine_bytes;
    uint64_t upload_bytes; /* whole objects on their way */
    uint64_t block_bytes;  /* all blocks and open shards */
    uint64_t batch_bytes;  /* a block this large is worth a read of its own */
    bool is_source_local, is_destination_local;
};

struct ncref_copy_limits ncref_copy_limits_for(struct ncref_copy_share share, bool is_source_local,
                                               bool is_destination_local);

struct ncref_blocking {
    uint64_t block[NCREF_MAX_RANK]; /* both in chunks */
    uint64_t task[NCREF_MAX_RANK];
    uint64_t task_grid[NCREF_MAX_RANK];
    uint64_t wave_chunks;
    uint64_t lanes;        /* the most threads that each work on one of its blocks */
    bool streams;          /* objects are shards too large to put together in memory */
    uint64_t object_bytes; /* unencoded */
    uint64_t writer_bytes; /* what one open shard may hold */
    uint64_t block_cost;   /* in bytes of memory */
    uint64_t task_cost;
    uint64_t string_bytes; /* the most that a block's strings may take at a time */
    uint64_t string_step;  /* the most chunks of the source that are read for them at once */
};

/* For an array that is not empty. */
void ncref_blocking_choose(const struct ncref_copy_array *array,
                           const struct ncref_copy_limits *limits, struct ncref_blocking *blocking);

#endif

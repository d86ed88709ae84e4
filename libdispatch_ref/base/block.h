/* Memory for chunks and replies.
 *
 * The first touch of a page can cost more than decoding into it, so large blocks are recycled, and
 * they come straight from the kernel so that giving them back really shrinks the process. */
#ifndef NCREF_BASE_BLOCK_H
#define NCREF_BASE_BLOCK_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* The budget is the CACHE_TOTAL setting: what all caches, read-ahead and buffers of the process may
 * hold. What is available is all the memory that the process can count on. */
void ncref_memory_set_limits(size_t budget, size_t available);
size_t ncref_memory_budget(void);
size_t ncref_memory_available(void);

/* The part of the budget that writers hold, and that readers leave to them. A writer replaces its
 * own `before` with `now`. */
void ncref_memory_claim(size_t before, size_t now);
size_t ncref_memory_claimed(void);

/* Starts zeroed. The owner may lower `size`. `data` is aligned for any netCDF type. */
struct ncref_block {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Gives the block `size` bytes and keeps those that it had. Growth in small steps is amortised.
 * `data` is never null afterwards, even for a size of 0. */
int ncref_block_resize(struct ncref_block *block, size_t size, struct ncref_error *err);
void ncref_block_reset(struct ncref_block *block);

/* The memory that a new block of `size` bytes takes. */
size_t ncref_block_footprint(size_t size);

/* The most that blocks awaiting reuse may hold, a part of CACHE_TOTAL. */
size_t ncref_blocks_idle_limit(void);
/* Returns the blocks awaiting reuse to the kernel. */
void ncref_blocks_trim(void);

#endif

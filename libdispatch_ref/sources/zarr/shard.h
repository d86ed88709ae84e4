/* The index of a Zarr v3 shard. */
#ifndef NCREF_SOURCES_ZARR_SHARD_H
#define NCREF_SOURCES_ZARR_SHARD_H

#include "sources/zarr/array/array.h"

/* A decoded index is `slot_count` of these. Both are UINT64_MAX for an absent chunk. */
struct ncref_shard_slot {
    uint64_t offset;
    uint64_t length;
};

static inline bool ncref_shard_slot_is_absent(struct ncref_shard_slot slot)
{
    return slot.offset == UINT64_MAX && slot.length == UINT64_MAX;
}

/* Decodes and checks the `index_bytes` of a shard into a new block of slots. */
int ncref_shard_decode_index(const struct ncref_layout *array, const uint8_t *bytes, size_t size,
                             struct ncref_block *index, struct ncref_error *err);

#endif

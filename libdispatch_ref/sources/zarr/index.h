/* The chunk index of a Zarr store, where each chunk or shard is an object under its key. Parquet
 * sets share some of it, since their partitions are such objects too. */
#ifndef NCREF_SOURCES_ZARR_INDEX_H
#define NCREF_SOURCES_ZARR_INDEX_H

#include "sources/zarr/store.h"

extern const struct ncref_index_ops ncref_zarr_index_ops;

/* Empties `ref` and starts a key below the node's path in its `scratch`. */
void ncref_ref_start_key(struct ncref_ref *ref, const struct ncref_node *node);
/* Makes that key the target. */
int ncref_ref_end_key(struct ncref_ref *ref, enum ncref_ref_kind kind, struct ncref_error *err);

/* Visits the references in a run of bands, and fetches their pages several at a time. A band is a
 * run of chunks that has pages of its own: one Parquet partition, or the shards at one position
 * along the first axis. `end_band` may lie past the last. */
int ncref_pages_each_ref(const struct ncref_chunk_index *index, uint64_t first_band,
                         uint64_t end_band, ncref_ref_visitor *visit, void *context,
                         struct ncref_error *err);

/* A shard's decoded index is `slot_count` of these. Both are UINT64_MAX for an absent chunk. */
struct ncref_shard_slot {
    uint64_t offset;
    uint64_t length;
};

static inline bool ncref_shard_slot_is_absent(struct ncref_shard_slot slot)
{
    return slot.offset == UINT64_MAX && slot.length == UINT64_MAX;
}

/* Decodes and checks the `index_bytes` of a shard into a new block of slots. */
int ncref_shard_decode_index(const struct ncref_layout *array, uint64_t shard, const uint8_t *bytes,
                             size_t size, struct ncref_block *index, struct ncref_error *err);

#endif

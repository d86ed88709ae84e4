/* A Zarr array's metadata, v2 or v3, in one form. Fixed once parsed. */
#ifndef NCREF_REFS_ARRAY_ARRAY_H
#define NCREF_REFS_ARRAY_ARRAY_H

#include "base/buf.h"
#include "plugins/pipeline.h"

/* How a v3 array packs chunks into objects. */
struct ncref_sharding {
    uint64_t chunks_per_shard[NCREF_MAX_RANK];
    int index_axes[NCREF_MAX_RANK]; /* the index's axis i is the array's index_axes[i] */
    uint64_t slot_count; /* chunks in a shard, each an offset and a length in its index */
    bool index_at_start;
    uint64_t index_bytes; /* as stored */
    struct ncref_dtype index_dtype;
    struct ncref_pipeline *index_pipeline;
};

/* A chunk's number is its position in `grid`, in C order. A scalar has the one chunk 0. */
struct ncref_array {
    int zarr_format;
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK]; /* at least 1; the inner chunk of a sharded array */
    uint64_t grid[NCREF_MAX_RANK];  /* chunks along each axis */
    uint64_t chunk_count;           /* below 2^62 */
    uint64_t chunk_elements;

    struct ncref_dtype dtype;
    bool is_transposed;
    int stored_axes[NCREF_MAX_RANK]; /* a chunk's stored axis i is the array's stored_axes[i] */
    struct ncref_pipeline *pipeline;
    struct ncref_sharding *sharding; /* or null */

    /* fill_value as one stored element, in the stored byte order; for NCREF_KIND_VLEN, its text. */
    bool has_fill;
    struct ncref_buf fill;

    char key_separator; /* '.' or '/' */
    bool key_has_c;     /* v3's default encoding: "c/1/2" */

    /* Why chunks cannot be read, such as an unknown codec or type, or null. The shape is
     * valid, `pipeline` and `sharding` are null, and the dtype's kind may be unknown. */
    struct ncref_error *unreadable;

    void *refs; /* the store's own */
};

/* Parses a .zarray or an array's zarr.json. Fails only if not even the shape makes sense. */
int ncref_array_parse(const struct ncref_item *metadata, struct ncref_array **array,
                      struct ncref_error *err);
void ncref_array_free(struct ncref_array *array);

/* Refuses the zarr.json of a group or array that has a member which a reader must understand. */
int ncref_node_check_v3(const struct ncref_item *metadata, struct ncref_error *err);

/* The position of a chunk's first element. */
void ncref_chunk_start(const struct ncref_array *array, uint64_t chunk, uint64_t *start);

/* Appends the key, below the array's path, of the object that holds a chunk: "1.2" or "c/1/2". */
void ncref_array_key(const struct ncref_array *array, uint64_t chunk, struct ncref_buf *key);

/* Where a sharded array's chunk lies. Shards are numbered in C order, like chunks. */
struct ncref_shard_place {
    uint64_t shard;
    uint64_t slot; /* in the shard's index */
};
struct ncref_shard_place ncref_array_shard_place(const struct ncref_array *array, uint64_t chunk);

#endif

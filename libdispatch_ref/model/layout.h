/* How an array is stored: its element type, its grid of chunks and its codecs. */
#ifndef NCREF_MODEL_LAYOUT_H
#define NCREF_MODEL_LAYOUT_H

#include "base/buf.h"
#include "model/rectilinear.h"
#include "plugins/pipeline.h"

/* How several chunks are packed into one object, a shard. */
struct ncref_sharding {
    /* Set if shards differ in their number of chunks. All below is then for the largest. */
    struct ncref_rectilinear *rectilinear;
    uint64_t chunks_per_shard[NCREF_MAX_RANK];
    int index_axes[NCREF_MAX_RANK]; /* the index's axis i is the array's index_axes[i] */
    uint64_t slot_count; /* chunks in a shard, each an offset and a length in its index */
    bool index_at_start;
    uint64_t index_bytes; /* as stored */
    struct ncref_dtype index_dtype;
    struct ncref_pipeline *index_pipeline;
};

/* Fixed once made. A chunk's number is its position in `grid`, in C order. A scalar has the one
 * chunk 0. */
struct ncref_layout {
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK]; /* at least 1; the inner chunk of a sharded array */
    uint64_t grid[NCREF_MAX_RANK];  /* chunks along each axis */
    uint64_t chunk_count;           /* below 2^62 */
    uint64_t chunk_elements;
    /* Set if chunks differ in shape. `chunk` then has the greatest lengths, and the count of
     * elements and `pipeline` are for such a chunk. */
    struct ncref_rectilinear *rectilinear;

    struct ncref_dtype dtype;
    bool is_transposed;
    int stored_axes[NCREF_MAX_RANK]; /* a chunk's stored axis i is the array's stored_axes[i] */
    struct ncref_pipeline *pipeline;
    struct ncref_sharding *sharding; /* or null */

    /* The codecs as a list of numcodecs' settings, such as {"id": "zlib", "level": 4}, in the order
     * of encoding. It also names those that this build lacks, so they can be passed on to another
     * layout. Null if the chunks cannot be described in this way. */
    struct ncref_item *codecs;
    bool has_compressor; /* the source calls the last of them its compressor, not a filter */

    /* Why chunks cannot be read, such as an unknown codec or type, or null. The shape is
     * valid, `pipeline` and `sharding` are null, and the dtype's kind may be unknown. */
    struct ncref_error *unreadable;

    /* The source's own fill value as one stored element; for NCREF_KIND_VLEN, its text. A variable
     * reads an absent chunk as its segment says. */
    bool has_fill;
    struct ncref_buf fill;

    /* How ncref_chunk_key names a chunk. */
    char key_separator; /* '.' or '/' */
    bool key_has_c;     /* as in "c/1/2" */

    int zarr_format; /* of the metadata that it was read from, or 0 */
    void *refs;      /* a store's own */
};

/* What a new layout is made from. All is borrowed. */
struct ncref_layout_spec {
    int rank;
    const uint64_t *shape;
    const uint64_t *chunk;           /* null for a single chunk */
    struct ncref_dtype dtype;        /* not a struct; see ncref_dtype_of */
    const struct ncref_item *codecs; /* or null; NCREF_KIND_VLEN needs vlen-utf8 first */
    bool has_compressor;
    bool is_order_f;
};

/* The elements that are a netCDF type's own values. NC_STRING gives NCREF_KIND_VLEN. */
struct ncref_dtype ncref_dtype_of(nc_type type, bool big_endian);

/* Codecs that are unknown or wrongly set are no failure. They make the layout `unreadable`. */
int ncref_layout_new(const struct ncref_layout_spec *spec, struct ncref_layout **layout,
                     struct ncref_error *err);
void ncref_layout_free(struct ncref_layout *layout);

/* Steps for a source that fills a zeroed layout by itself. The first sets `chunk`, and the grid and
 * the counts that follow from it. The second builds `pipeline` from `codecs`. The third takes the
 * outcome of all steps after the first: a failure becomes `unreadable`, unless memory ran out. */
int ncref_layout_set_chunk(struct ncref_layout *layout, const uint64_t *chunk,
                           struct ncref_error *err);
int ncref_layout_build_pipeline(struct ncref_layout *layout, struct ncref_error *err);
int ncref_layout_finish(struct ncref_layout *layout, int status, struct ncref_error *err);

/* Whether chunks are stored with their axes in reverse, as in Fortran. */
bool ncref_layout_is_order_f(const struct ncref_layout *layout);

/* A new list like `codecs`, without the settings that only an encoder reads. The layout must be
 * readable. Null without memory. */
struct ncref_item *ncref_layout_decoding_codecs(const struct ncref_layout *layout);

/* How an axis is divided into chunks. */
static inline struct ncref_division ncref_chunk_division(const struct ncref_layout *layout,
                                                         int axis)
{
    return ncref_division_of(layout->rectilinear, layout->chunk, axis);
}

/* How the chunks along an axis are divided into what is stored under one key: shards, or single
 * chunks. */
static inline struct ncref_division ncref_object_division(const struct ncref_layout *layout,
                                                          int axis)
{
    const struct ncref_sharding *sharding = layout->sharding;
    return sharding ? ncref_division_of(sharding->rectilinear, sharding->chunks_per_shard, axis)
                    : (struct ncref_division){.length = 1};
}

static inline uint64_t ncref_objects_along(const struct ncref_layout *layout, int axis)
{
    return ncref_division_count(ncref_object_division(layout, axis), layout->grid[axis]);
}

/* Makes `own` the layout as it would be if all chunks had the shape of this one. It borrows all but
 * its `pipeline`, which the caller frees, also after a failure. */
int ncref_layout_for_chunk(const struct ncref_layout *layout, uint64_t chunk,
                           struct ncref_layout *own, struct ncref_error *err);

/* The position of a chunk's first element. */
void ncref_chunk_start(const struct ncref_layout *layout, uint64_t chunk, uint64_t *start);

/* Appends a chunk's name, or that of its shard: "1.2" or "c/1/2". */
void ncref_chunk_key(const struct ncref_layout *layout, uint64_t chunk, struct ncref_buf *key);
/* The same by the position of the chunk, or of the shard among the shards. */
void ncref_object_key(const struct ncref_layout *layout, const uint64_t *at, struct ncref_buf *key);

/* Where a sharded array's chunk lies. Shards are numbered in C order, like chunks. */
struct ncref_shard_place {
    uint64_t shard;
    uint64_t slot; /* in the shard's index */
};
struct ncref_shard_place ncref_shard_place(const struct ncref_layout *layout, uint64_t chunk);
/* The position of a shard's first chunk, and its chunks along each axis. Some may lie past the end
 * of the array. */
void ncref_shard_box(const struct ncref_layout *layout, uint64_t shard, uint64_t *first,
                     uint64_t *count);
uint64_t ncref_shard_slot_count(const struct ncref_layout *layout, uint64_t shard);
uint64_t ncref_shard_index_bytes(const struct ncref_layout *layout, uint64_t shard);

#endif

/* What a copy writes: the destination's documents, and for each array where its values come from.
 *
 * A plan follows from the source and the options alone, so all ranks and all runs make the same. */
#ifndef NCREF_COPY_PLAN_PLAN_H
#define NCREF_COPY_PLAN_PLAN_H

#include "copy/plan/options.h"
#include "copy/plan/region.h"
#include "write/zarr/documents.h"

struct ncref_copy_array {
    /* The source. A view has an array's elements as they are stored, whatever their type: where
     * they are wider than one of its values, it has an axis more than `rank`. */
    const struct ncref_var *var;
    const struct ncref_var *shown; /* as netCDF programs see it; a view may have none */
    bool is_view;
    size_t element_size; /* in memory */
    int rank;
    const char *dim_names[NCREF_MAX_RANK]; /* null for an axis without one */
    struct ncref_region taken;             /* the elements of `var` that are copied */
    const struct ncref_segment *main;      /* its longest segment, which sets the defaults */

    /* The destination. An object is a shard, or else a chunk. */
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t object_chunks[NCREF_MAX_RANK]; /* chunks in an object, along each axis */
    uint64_t object_grid[NCREF_MAX_RANK];
    bool is_sharded;
    bool big_endian;
    struct ncref_copy_codec codec;
    bool *passes; /* for each segment, whether its stored chunks are the destination's */
    struct ncref_documents documents;
    struct ncref_documents *group; /* null if the array is the root */
    struct ncref_layout *stored;   /* `documents` as a reader understands them */

    _Atomic uint8_t *done; /* a bit for each object that an earlier run wrote, or this one has */
};

struct ncref_copy_plan {
    int zarr_format;
    struct ncref_dataset *source;   /* borrowed */
    struct ncref_documents *groups; /* parents before children; none if the root is an array */
    struct ncref_copy_array *arrays;
    size_t group_count, array_count;
};

/* Fills a zeroed plan, which the caller resets also after a failure. May add views to `source`. */
int ncref_copy_plan_make(struct ncref_dataset *source, struct ncref_copy_options *options,
                         struct ncref_copy_plan *plan, struct ncref_error *err);
void ncref_copy_plan_reset(struct ncref_copy_plan *plan);

static inline uint64_t ncref_copy_object_count(const struct ncref_copy_array *array)
{
    return ncref_volume(array->rank, array->object_grid, 1);
}

static inline bool ncref_copy_is_done(const struct ncref_copy_array *array, uint64_t object)
{
    return array->done[object / CHAR_BIT] >> object % CHAR_BIT & 1;
}

static inline void ncref_copy_set_done(const struct ncref_copy_array *array, uint64_t object)
{
    array->done[object / CHAR_BIT] |= (uint8_t)(1U << object % CHAR_BIT);
}

static inline size_t ncref_copy_done_bytes(const struct ncref_copy_array *array)
{
    return ncref_copy_object_count(array) / CHAR_BIT + 1;
}

/* Appends the key in the store of the object that holds a chunk. */
void ncref_copy_key(const struct ncref_copy_array *array, uint64_t chunk, struct ncref_buf *key);

/* The elements of the source's segment that are copied, counted from the segment's start. False if
 * there are none. */
bool ncref_copy_segment_part(const struct ncref_copy_array *array,
                             const struct ncref_segment *segment, struct ncref_region *part);

#endif

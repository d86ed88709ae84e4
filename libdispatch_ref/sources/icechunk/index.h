/* An array's chunk index. Each of its manifests covers a box of its grid, and is a page. */
#ifndef NCREF_SOURCES_ICECHUNK_INDEX_H
#define NCREF_SOURCES_ICECHUNK_INDEX_H

#include "sources/icechunk/repository.h"

/* The chunks that one manifest is for, cut to the grid and not empty. */
struct ncref_extent {
    struct ncref_icechunk_id manifest;
    uint64_t first_chunk;
    /* Each has `from` and an exclusive `to` for every axis. */
    uint32_t *box;
    uint32_t *bounds; /* of all extents in the run whose middle it is; see index.c */
};

struct ncref_icechunk_array {
    struct ncref_chunk_index index;
    const struct ncref_repository *repository;
    struct ncref_icechunk_array *next;
    uint8_t node_id[NCREF_ICECHUNK_NODE_ID_BYTES];
    int rank;
    uint64_t grid[NCREF_MAX_RANK]; /* of its chunks, or its shards if it has any */
    struct ncref_extent *extents;  /* by `first_chunk`; a page's number is its place here */
    size_t extent_count;
    uint32_t *numbers; /* the memory of their boxes and bounds */
};

/* Gives a node its index. `manifests` is the array's list in the snapshot. */
int ncref_icechunk_index_array(struct ncref_repository *repository, struct ncref_node *node,
                               const uint8_t *node_id, struct ncref_flat *snapshot,
                               struct ncref_flat_vector manifests, struct ncref_error *err);
void ncref_icechunk_arrays_free(struct ncref_icechunk_array *first);

static inline bool ncref_extent_box_holds(const uint32_t *box, int rank, const uint64_t *at)
{
    for (size_t axis = 0; axis < (size_t)rank; axis++)
        if (at[axis] < box[2 * axis] || at[axis] >= box[2 * axis + 1])
            return false;
    return true;
}

static inline int ncref_extents_fail_overlap(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN, "two manifests are for the same chunk");
}

/* walk.c: the index's each_ref. */
int ncref_icechunk_each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit,
                            void *context, struct ncref_error *err);

#endif

/* Boxes in a grid of elements, chunks or objects, and walks through them in C order. */
#ifndef NCREF_WRITE_OUTPUT_REGION_H
#define NCREF_WRITE_OUTPUT_REGION_H

#include "base/grid.h"
#include "model/dataset.h"

#include <string.h>

/* From `first` up to, but without, `end`. With no axes it has one position. */
struct ncref_region {
    int rank;
    uint64_t first[NCREF_MAX_RANK];
    uint64_t end[NCREF_MAX_RANK];
};

static inline struct ncref_region ncref_region_whole(int rank, const uint64_t *shape)
{
    struct ncref_region region = {.rank = rank};
    memcpy(region.end, shape, (size_t)rank * sizeof *shape);
    return region;
}

static inline uint64_t ncref_region_size(const struct ncref_region *region)
{
    uint64_t size = 1;
    for (int axis = 0; axis < region->rank; axis++)
        size *= region->end[axis] - region->first[axis];
    return size;
}

/* The number of positions that come before `at`. */
static inline uint64_t ncref_region_offset(const struct ncref_region *region, const uint64_t *at)
{
    uint64_t offset = 0;
    for (int axis = 0; axis < region->rank; axis++)
        offset =
            offset * (region->end[axis] - region->first[axis]) + at[axis] - region->first[axis];
    return offset;
}

/* Puts `at` on the first position. False if there is none. */
static inline bool ncref_region_start(const struct ncref_region *region, uint64_t *at)
{
    memcpy(at, region->first, (size_t)region->rank * sizeof *at);
    return ncref_region_size(region) > 0;
}

/* Moves `at` on, by `step` along each axis or by one if that is null. False at the end. */
static inline bool ncref_region_next(const struct ncref_region *region, const uint64_t *step,
                                     uint64_t *at)
{
    for (int axis = region->rank - 1; axis >= 0; axis--) {
        at[axis] += step ? step[axis] : 1;
        if (at[axis] < region->end[axis])
            return true;
        at[axis] = region->first[axis];
    }
    return false;
}

/* Makes an axis of a region count the cells that it touches. */
static inline void ncref_region_divide(struct ncref_region *region, int axis,
                                       struct ncref_division cells)
{
    bool is_empty = region->first[axis] >= region->end[axis];
    region->first[axis] = is_empty ? 0 : ncref_division_find(cells, region->first[axis]);
    region->end[axis] = is_empty ? 0 : ncref_division_find(cells, region->end[axis] - 1) + 1;
}

/* In a grid of cells of `lengths`, those that a region touches. */
static inline struct ncref_region ncref_region_cells(struct ncref_region region,
                                                     const uint64_t *lengths)
{
    for (int axis = 0; axis < region.rank; axis++)
        ncref_region_divide(&region, axis, (struct ncref_division){.length = lengths[axis]});
    return region;
}

/* The reverse: the part of a region in the cells from `first` up to `end`, or in the one cell at
 * `first` if `end` is null. */
static inline struct ncref_region ncref_region_part(struct ncref_region region,
                                                    const uint64_t *lengths, const uint64_t *first,
                                                    const uint64_t *end)
{
    for (int axis = 0; axis < region.rank; axis++) {
        uint64_t end_cell = end ? end[axis] : first[axis] + 1;
        region.first[axis] = ncref_max(region.first[axis], first[axis] * lengths[axis]);
        region.end[axis] = ncref_min(region.end[axis], end_cell * lengths[axis]);
    }
    return region;
}

static inline struct ncref_region ncref_region_moved(struct ncref_region region, const uint64_t *by)
{
    for (int axis = 0; axis < region.rank; axis++) {
        region.first[axis] += by[axis];
        region.end[axis] += by[axis];
    }
    return region;
}

/* The chunks that a region of a segment's elements touches. */
static inline struct ncref_region ncref_chunks_touched(const struct ncref_segment *segment,
                                                       struct ncref_region region)
{
    for (int axis = 0; axis < region.rank; axis++)
        ncref_region_divide(&region, axis, ncref_segment_division(segment, axis));
    return region;
}

#endif

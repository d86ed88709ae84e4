/* Boxes in a grid of elements, chunks or objects, and walks through them in C order. */
#ifndef NCREF_WRITE_OUTPUT_REGION_H
#define NCREF_WRITE_OUTPUT_REGION_H

#include "base/checked.h"
#include "base/grid.h"
#include "model/layout.h"

#include <string.h>

/* From `first` up to, but without, `end`. With no axes it has one position. */
struct ncref_region {
    int rank;
    uint64_t first[NCREF_MAX_RANK];
    uint64_t end[NCREF_MAX_RANK];
};

static inline uint64_t ncref_region_size(const struct ncref_region *region)
{
    uint64_t size = 1;
    for (int axis = 0; axis < region->rank; axis++)
        size *= region->end[axis] - region->first[axis];
    return size;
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

/* The box of `lengths` at `at`, as far as it lies before `end`. */
static inline void ncref_region_at(struct ncref_region *region, int rank, const uint64_t *at,
                                   const uint64_t *lengths, const uint64_t *end)
{
    region->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        region->first[axis] = at[axis];
        region->end[axis] = ncref_min(at[axis] + lengths[axis], end[axis]);
    }
}

/* The cells of `lengths` that a region which is not empty touches. `cells` may be `region`. */
static inline void ncref_region_cells(const struct ncref_region *region, const uint64_t *lengths,
                                      struct ncref_region *cells)
{
    cells->rank = region->rank;
    for (int axis = 0; axis < region->rank; axis++) {
        cells->first[axis] = region->first[axis] / lengths[axis];
        cells->end[axis] = ncref_ceil_div(region->end[axis], lengths[axis]);
    }
}

/* The elements of an array that a box of its chunks holds. */
static inline void ncref_region_elements(const struct ncref_region *chunks,
                                         const struct ncref_layout *layout,
                                         struct ncref_region *elements)
{
    elements->rank = chunks->rank;
    for (int axis = 0; axis < chunks->rank; axis++) {
        elements->first[axis] = chunks->first[axis] * layout->chunk[axis];
        elements->end[axis] =
            ncref_min(chunks->end[axis] * layout->chunk[axis], layout->shape[axis]);
    }
}

static inline struct ncref_region ncref_region_moved(struct ncref_region region, const uint64_t *by)
{
    for (int axis = 0; axis < region.rank; axis++) {
        region.first[axis] += by[axis];
        region.end[axis] += by[axis];
    }
    return region;
}

#endif

/* Positions in grids, in C order. */
#ifndef NCREF_SCAN_GRID_H
#define NCREF_SCAN_GRID_H

#include "refs/array.h"

/* Steps `index` through `limit`. False after the last. */
static inline bool ncref_index_next(uint64_t *index, const uint64_t *limit, int rank)
{
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < limit[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

/* The position of a chunk's first element. */
static inline void ncref_chunk_start(const struct ncref_array *array, uint64_t chunk,
                                     uint64_t *start)
{
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        start[axis] = chunk % array->grid[axis] * array->chunk[axis];
        chunk /= array->grid[axis];
    }
}

#endif

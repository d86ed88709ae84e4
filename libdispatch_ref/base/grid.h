/* Positions in grids, in C order. */
#ifndef NCREF_BASE_GRID_H
#define NCREF_BASE_GRID_H

#include "base/checked.h"

#include <stdbool.h>

#define NCREF_MAX_RANK 32 /* as in HDF5 and numpy 1 */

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

/* A position's number in a grid, and the reverse. */
static inline uint64_t ncref_grid_number(int rank, const uint64_t *grid, const uint64_t *at)
{
    uint64_t number = 0;
    for (int axis = 0; axis < rank; axis++)
        number = number * grid[axis] + at[axis];
    return number;
}

static inline void ncref_grid_position(int rank, const uint64_t *grid, uint64_t number,
                                       uint64_t *at)
{
    for (int axis = rank - 1; axis >= 0; axis--) {
        at[axis] = number % grid[axis];
        number /= grid[axis];
    }
}

/* The product of `lengths` and `factor`, or UINT64_MAX if that is too large. */
static inline uint64_t ncref_volume(int rank, const uint64_t *lengths, uint64_t factor)
{
    for (int axis = 0; axis < rank; axis++)
        if (!NCREF_MUL_FITS(factor, lengths[axis], &factor))
            factor = UINT64_MAX;
    return factor;
}

#endif

/* A grid whose cells differ in length along some axis, as in Zarr's rectilinear chunk grid. */
#ifndef NCREF_MODEL_RECTILINEAR_H
#define NCREF_MODEL_RECTILINEAR_H

#include "base/grid.h"
#include "base/ranges.h"

/* Starts zeroed, as a malloc block. */
struct ncref_rectilinear {
    struct ncref_rectilinear_axis {
        uint64_t cell_count;
        uint64_t end; /* of the last cell */
        uint64_t longest;
        /* Each run has cells of one length, up to the next run's first. */
        struct ncref_cell_run {
            uint64_t first; /* the position of its first cell, */
            uint64_t start; /* and where that starts */
            uint64_t length;
        } * runs;
        size_t run_count, run_capacity;
    } axes[NCREF_MAX_RANK];
};

/* Appends `count` cells of a length from 1 to 2^63, but none that starts at `limit` or later. */
int ncref_rectilinear_add(struct ncref_rectilinear_axis *axis, uint64_t length, uint64_t count,
                          uint64_t limit, struct ncref_error *err);
void ncref_rectilinear_free(struct ncref_rectilinear *grid);
/* Either may be null, for a regular grid. */
bool ncref_rectilinear_equals(const struct ncref_rectilinear *a, const struct ncref_rectilinear *b);

uint64_t ncref_rectilinear_find(const struct ncref_rectilinear_axis *axis, uint64_t coordinate);
struct ncref_range ncref_rectilinear_cell(const struct ncref_rectilinear_axis *axis,
                                          uint64_t position);

/* One axis of any grid. Its cells are those of `uneven`, or if that is null, all of `length`. */
struct ncref_division {
    uint64_t length;
    const struct ncref_rectilinear_axis *uneven;
};

static inline struct ncref_division ncref_division_of(const struct ncref_rectilinear *grid,
                                                      const uint64_t *lengths, int axis)
{
    bool is_uneven = grid && grid->axes[axis].run_count > 1;
    return (struct ncref_division){lengths[axis], is_uneven ? &grid->axes[axis] : NULL};
}

/* How many cells it takes to cover an axis of this length. */
static inline uint64_t ncref_division_count(struct ncref_division division, uint64_t length)
{
    return division.uneven ? division.uneven->cell_count : ncref_ceil_div(length, division.length);
}

/* The position of the cell that holds a coordinate. */
static inline uint64_t ncref_division_find(struct ncref_division division, uint64_t coordinate)
{
    return division.uneven ? ncref_rectilinear_find(division.uneven, coordinate)
                           : coordinate / division.length;
}

/* The coordinates of a cell, with those that lie past the axis's end. */
static inline struct ncref_range ncref_division_cell(struct ncref_division division,
                                                     uint64_t position)
{
    return division.uneven ? ncref_rectilinear_cell(division.uneven, position)
                           : (struct ncref_range){position * division.length, division.length};
}

#endif

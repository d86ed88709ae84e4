/* How a variable divides into cells, the units that are fetched and cached.
 *
 * A cell is a chunk or, where a large chunk is stored as plain values, a piece of one: a slice of a
 * 30 GB contiguous variable then costs the slice. */
#ifndef NCREF_READ_CELLS_GRID_H
#define NCREF_READ_CELLS_GRID_H

#include "model/dataset.h"

/* A hyperslab with nothing left out and no zero count. */
struct ncref_selection {
    int rank;
    struct ncref_run {
        uint64_t start;
        uint64_t count;
        uint64_t stride;
    } runs[NCREF_MAX_RANK];
};

static inline uint64_t ncref_run_last(struct ncref_run run)
{
    return run.start + (run.count - 1) * run.stride;
}

/* Coordinates from `first` up to, but without, `end`. */
struct ncref_extent {
    uint64_t first;
    uint64_t end;
};

/* One segment's cells. */
struct ncref_grid {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    bool is_raw;    /* stored bytes are the values, but for their byte order */
    int split_axis; /* -1, or the axis along which a piece has `split_rows` of a chunk's rows; */
    uint64_t split_rows; /* it has one row of the axes before, and all of those after */
    uint64_t chunk_bytes;
    uint64_t cell_bytes; /* of the largest, as values */
};

/* What `part` holds in place of an offset. */
#define NCREF_PART_STORED (UINT64_MAX - 1) /* a whole chunk that is wanted undecoded */
#define NCREF_PART_PAGE UINT64_MAX         /* the chunk index's page with the number `chunk` */

struct ncref_cell {
    const struct ncref_grid *grid;
    uint64_t chunk;
    uint64_t part; /* the offset of its first element within the chunk */
};

/* Where a cell lies in its variable. */
struct ncref_box {
    uint64_t elements; /* as stored, with those that overhang the variable */
    struct ncref_side {
        uint64_t first;
        uint64_t length; /* within the variable */
        uint64_t step;   /* between neighbours, in the cell's elements */
    } sides[NCREF_MAX_RANK];
};

void ncref_grid_init(struct ncref_grid *grid, const struct ncref_var *var,
                     const struct ncref_segment *segment);

/* What the cells that a selection touches cover along one axis. */
struct ncref_extent ncref_grids_cover(const struct ncref_grid *grids,
                                      const struct ncref_selection *selection, int axis);

void ncref_cell_box(const struct ncref_cell *cell, struct ncref_box *box);
/* As values. A last piece may have fewer. */
uint64_t ncref_cell_bytes(const struct ncref_cell *cell);

/* More than any codec makes of a chunk's values. */
uint64_t ncref_grid_likely_stored_bytes(const struct ncref_grid *grid);
/* The same as a limit, which is far higher where the values do not tell the stored size. */
uint64_t ncref_cell_most_stored_bytes(const struct ncref_cell *cell);

/* Steps through the cells that a selection touches: by segment, then in C order. */
struct ncref_walk {
    const struct ncref_selection *selection;
    const struct ncref_grid *grid;  /* null at the end */
    uint64_t first[NCREF_MAX_RANK]; /* selected coordinates: the segment's first, */
    uint64_t at[NCREF_MAX_RANK];    /* and the next cell's first */
};

void ncref_walk_start(struct ncref_walk *walk, const struct ncref_grid *grids,
                      const struct ncref_selection *selection);
bool ncref_walk_next(struct ncref_walk *walk, struct ncref_cell *cell);

#endif

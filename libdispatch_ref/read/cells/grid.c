#include "read/cells/grid.h"

#include "model/types.h"

/* Small, so that a point's series costs little. Neighbouring pieces merge into one request. */
#define PIECE_BYTES (32 * NCREF_KIB)
#define LEAST_SPLIT_BYTES (4 * PIECE_BYTES)

#define CODEC_GROWTH_FACTOR 16
#define CODEC_HEADER_BYTES (64 * NCREF_MIB)

void ncref_grid_init(struct ncref_grid *grid, const struct ncref_var *var,
                     const struct ncref_segment *segment)
{
    const struct ncref_layout *layout = segment->layout;
    *grid = (struct ncref_grid){.var = var, .segment = segment, .split_axis = -1};
    grid->is_raw = layout && !layout->unreadable && !segment->translation && !layout->rectilinear &&
                   ncref_pipeline_length(layout->pipeline) == 0;

    uint64_t row_bytes = ncref_type_size(var->type);
    for (int axis = var->rank; axis-- > 0;) {
        if (row_bytes <= PIECE_BYTES) {
            grid->split_axis = axis;
            grid->split_rows = ncref_min(PIECE_BYTES / row_bytes, segment->chunk[axis]);
            grid->cell_bytes = grid->split_rows * row_bytes;
        }
        if (!NCREF_MUL_FITS(row_bytes, segment->chunk[axis], &row_bytes))
            row_bytes = UINT64_MAX;
    }
    grid->chunk_bytes = row_bytes;
    if (!grid->is_raw || grid->chunk_bytes < LEAST_SPLIT_BYTES) {
        grid->split_axis = -1;
        grid->cell_bytes = layout ? ncref_min(grid->chunk_bytes, NCREF_MAX_CHUNK_BYTES) : 0;
    }
}

/* What the segment covers along an axis. */
static struct ncref_extent segment_extent(const struct ncref_grid *grid, int axis)
{
    uint64_t first = axis == grid->var->segment_axis ? grid->segment->start : 0;
    return (struct ncref_extent){first, first + grid->segment->shape[axis]};
}

/* How many of a chunk's `rows` along an axis a cell has. */
static uint64_t piece_rows(const struct ncref_grid *grid, int axis, uint64_t rows)
{
    if (axis > grid->split_axis)
        return rows;
    return axis == grid->split_axis ? grid->split_rows : 1;
}

/* What the cells around a coordinate cover along its axis. */
static struct ncref_extent cell_extent(const struct ncref_grid *grid, int axis, uint64_t coordinate)
{
    struct ncref_extent segment = segment_extent(grid, axis);
    struct ncref_division chunks = ncref_segment_division(grid->segment, axis);
    struct ncref_range chunk =
        ncref_division_cell(chunks, ncref_division_find(chunks, coordinate - segment.first));
    uint64_t rows = piece_rows(grid, axis, chunk.length);
    uint64_t in_chunk = coordinate - segment.first - chunk.offset;
    uint64_t in_piece = rows == chunk.length ? in_chunk : in_chunk % rows;
    uint64_t first = coordinate - in_piece;
    rows = ncref_min(rows, chunk.length - (in_chunk - in_piece));
    return (struct ncref_extent){first, first + ncref_min(rows, segment.end - first)};
}

/* The grid of the segment that holds a coordinate of the segment axis. */
static const struct ncref_grid *find_grid(const struct ncref_grid *any, uint64_t coordinate)
{
    const struct ncref_var *var = any->var;
    const struct ncref_grid *grids = any - (any->segment - var->segments);
    return &grids[ncref_var_segment_at(var, coordinate)];
}

/* Of a variable's grids, one for each segment, the one that a selection starts in. */
static const struct ncref_grid *first_grid(const struct ncref_grid *grids,
                                           const struct ncref_selection *selection)
{
    if (grids->var->segment_count == 1)
        return grids;
    return find_grid(grids, selection->runs[grids->var->segment_axis].start);
}

struct ncref_extent ncref_grids_cover(const struct ncref_grid *grids,
                                      const struct ncref_selection *selection, int axis)
{
    const struct ncref_grid *grid = first_grid(grids, selection);
    uint64_t last = ncref_run_last(selection->runs[axis]);
    struct ncref_extent cover = cell_extent(grid, axis, selection->runs[axis].start);
    if (last >= cover.end) {
        grid = axis == grid->var->segment_axis ? find_grid(grid, last) : grid;
        cover.end = cell_extent(grid, axis, last).end;
    }
    return cover;
}

void ncref_cell_box(const struct ncref_cell *cell, struct ncref_box *box)
{
    const struct ncref_grid *grid = cell->grid;
    uint64_t chunk = cell->chunk;
    uint64_t part = cell->part;
    box->elements = 1;
    for (int axis = grid->var->rank; axis-- > 0;) {
        struct ncref_division division = ncref_segment_division(grid->segment, axis);
        uint64_t chunks = ncref_division_count(division, grid->segment->shape[axis]);
        struct ncref_range side = ncref_division_cell(division, chunk % chunks);
        uint64_t length = side.length;
        uint64_t in_chunk = part ? part % length : 0;
        uint64_t rows = ncref_min(piece_rows(grid, axis, length), length - in_chunk);
        struct ncref_extent segment = segment_extent(grid, axis);
        uint64_t first = segment.first + side.offset + in_chunk;
        box->sides[axis] =
            (struct ncref_side){first, ncref_min(rows, segment.end - first), box->elements};
        box->elements *= rows;
        chunk /= chunks;
        part = part ? part / length : 0;
    }
}

uint64_t ncref_cell_bytes(const struct ncref_cell *cell)
{
    const struct ncref_grid *grid = cell->grid;
    if (!grid->segment->layout || !grid->segment->layout->rectilinear)
        return grid->cell_bytes;
    struct ncref_box box;
    ncref_cell_box(&(struct ncref_cell){grid, cell->chunk, 0}, &box);
    return ncref_min(box.elements * ncref_type_size(grid->var->type), grid->cell_bytes);
}

uint64_t ncref_grid_likely_stored_bytes(const struct ncref_grid *grid)
{
    return ncref_min(grid->chunk_bytes, NCREF_MAX_CHUNK_BYTES) * CODEC_GROWTH_FACTOR +
           CODEC_HEADER_BYTES;
}

uint64_t ncref_cell_most_stored_bytes(const struct ncref_cell *cell)
{
    const struct ncref_grid *grid = cell->grid;
    if (cell->part == NCREF_PART_PAGE || grid->var->type == NC_STRING || grid->segment->translation)
        return NCREF_MAX_CHUNK_BYTES;
    uint64_t encoded = 0; /* a member of records is stored with all the others */
    if (!grid->segment->layout->unreadable)
        ncref_pipeline_encoded_size(grid->segment->layout->pipeline, &encoded);
    return ncref_max(ncref_grid_likely_stored_bytes(grid), encoded);
}

void ncref_walk_start(struct ncref_walk *walk, const struct ncref_grid *grids,
                      const struct ncref_selection *selection)
{
    walk->selection = selection;
    walk->grid = first_grid(grids, selection);
    for (int axis = 0; axis < selection->rank; axis++)
        walk->at[axis] = walk->first[axis] = selection->runs[axis].start;
}

/* Moves *at to the first selected coordinate from `least` on. False if there is none. */
static bool select_from(struct ncref_run run, uint64_t least, uint64_t *at)
{
    if (least > ncref_run_last(run))
        return false;
    *at = run.stride == 1 ? least
                          : run.start + ncref_ceil_div(least - run.start, run.stride) * run.stride;
    return true;
}

static void advance(struct ncref_walk *walk)
{
    const struct ncref_grid *grid = walk->grid;
    const struct ncref_run *runs = walk->selection->runs;
    for (int axis = walk->selection->rank; axis-- > 0;) {
        uint64_t *at = &walk->at[axis];
        if (select_from(runs[axis], cell_extent(grid, axis, *at).end, at) &&
            *at < segment_extent(grid, axis).end)
            return;
        *at = walk->first[axis];
    }
    int axis = grid->var->segment_axis;
    walk->grid = NULL;
    if (grid->var->segment_count > 1 &&
        select_from(runs[axis], segment_extent(grid, axis).end, &walk->at[axis])) {
        walk->first[axis] = walk->at[axis];
        walk->grid = find_grid(grid, walk->at[axis]);
    }
}

bool ncref_walk_next(struct ncref_walk *walk, struct ncref_cell *cell)
{
    const struct ncref_grid *grid = walk->grid;
    if (!grid)
        return false;
    *cell = (struct ncref_cell){.grid = grid};
    for (int axis = 0; axis < walk->selection->rank; axis++) {
        struct ncref_division chunks = ncref_segment_division(grid->segment, axis);
        uint64_t length = chunks.length; /* only regular chunks have pieces */
        uint64_t rows = piece_rows(grid, axis, length);
        uint64_t in_segment = walk->at[axis] - segment_extent(grid, axis).first;
        cell->chunk = cell->chunk * ncref_division_count(chunks, grid->segment->shape[axis]) +
                      ncref_division_find(chunks, in_segment);
        cell->part *= length;
        if (axis <= grid->split_axis)
            cell->part += in_segment % length / rows * rows;
    }
    advance(walk);
    return true;
}

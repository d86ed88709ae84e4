#include "read/ahead/pattern.h"

#include <string.h>

/* What changed between two reads. */
struct move {
    uint32_t axes; /* a bit for each axis along which other cells were reached */
    int64_t steps[NCREF_MAX_RANK];
    bool skips_cells[NCREF_MAX_RANK];
};

static void measure(const struct ncref_grid *grids, const struct ncref_selection *from,
                    const struct ncref_selection *to, struct move *move)
{
    move->axes = 0;
    for (int axis = 0; axis < to->rank; axis++) {
        move->steps[axis] = (int64_t)(to->runs[axis].start - from->runs[axis].start);
        move->skips_cells[axis] = false;
        if (move->steps[axis] == 0)
            continue;
        struct ncref_extent old = ncref_grids_cover(grids, from, axis);
        struct ncref_extent new = ncref_grids_cover(grids, to, axis);
        if (old.first != new.first || old.end != new.end)
            move->axes |= 1U << axis;
        move->skips_cells[axis] = new.first > old.end || old.first > new.end;
    }
}

static bool goes_on(const struct ncref_level *level, const struct move *move)
{
    return (move->steps[level->axis] > 0) == (level->step > 0);
}

static bool has_moved(const struct move *move, int axis)
{
    return move->axes >> axis & 1;
}

/* Takes in the wraps of the inner levels, and removes them from the move. Returns their number. */
static int take_wraps(struct ncref_pattern *pattern, const struct ncref_selection *read,
                      struct move *move)
{
    int wrapped = 0;
    for (; wrapped < pattern->level_count; wrapped++) {
        struct ncref_level *level = &pattern->levels[wrapped];
        if (!has_moved(move, level->axis) || goes_on(level, move))
            break;
        struct ncref_run last = pattern->position.runs[level->axis];
        level->first = read->runs[level->axis];
        level->limit = level->step > 0 ? ncref_run_last(last) : last.start;
        move->axes &= ~(1U << level->axis);
    }
    return wrapped;
}

static bool is_level(const struct ncref_pattern *pattern, int axis)
{
    for (int i = 0; i < pattern->level_count; i++) {
        if (pattern->levels[i].axis == axis)
            return true;
    }
    return false;
}

static void add_level(struct ncref_pattern *pattern, const struct move *move, int axis)
{
    pattern->levels[pattern->level_count++] = (struct ncref_level){
        .axis = axis,
        .step = move->steps[axis],
        .skips_cells = move->skips_cells[axis],
    };
}

/* The one axis of a move, or -1. */
static int sole_axis(const struct move *move)
{
    return __builtin_popcount(move->axes) == 1 ? __builtin_ctz(move->axes) : -1;
}

/* Whether the move fits the loop as it is known, or adds an outer level to it. */
static bool explain(struct ncref_pattern *pattern, const struct ncref_selection *read,
                    struct move move)
{
    int wrapped = take_wraps(pattern, read, &move);
    int axis = sole_axis(&move);
    if (move.axes == 0) /* the outer level stepped within its cells */
        return pattern->steps_explained > 0 || pattern->mispredictions <= 1;
    if (axis < 0)
        return false;
    if (wrapped == pattern->level_count) {
        if (wrapped == 0 || wrapped == NCREF_MOST_LEVELS || is_level(pattern, axis))
            return false;
        add_level(pattern, &move, axis);
        return true;
    }
    struct ncref_level *level = &pattern->levels[wrapped];
    if (level->axis != axis)
        return false;
    if (move.steps[axis] == level->step) {
        level->skips_cells |= move.skips_cells[axis];
        return true;
    }
    level->step = move.steps[axis];
    return !level->skips_cells && !move.skips_cells[axis];
}

static void start_anew(struct ncref_pattern *pattern, const struct ncref_grid *grids,
                       const struct move *move)
{
    pattern->level_count = 0;
    pattern->steps_explained = 0;
    pattern->mispredictions++;
    int axis = sole_axis(move);
    if (axis < 0)
        return;
    add_level(pattern, move, axis);
    struct ncref_extent began = ncref_grids_cover(grids, &pattern->position, axis);
    pattern->began_at_edge =
        move->steps[axis] > 0 ? began.first == 0 : began.end == grids->var->shape[axis];
}

void ncref_pattern_observe(struct ncref_pattern *pattern, const struct ncref_grid *grids,
                           const struct ncref_selection *read)
{
    struct move move = {0};
    if (pattern->has_position)
        measure(grids, &pattern->position, read, &move);
    /* With one level, a step back is more likely chance than a wrap: it explains nothing. */
    bool only_turns = pattern->level_count == 1 && sole_axis(&move) == pattern->levels[0].axis &&
                      !goes_on(&pattern->levels[0], &move);
    if (only_turns && pattern->steps_explained > 0)
        pattern->steps_explained = 0;
    else if (move.axes != 0 && !only_turns && explain(pattern, read, move))
        pattern->steps_explained++;
    else if (move.axes != 0)
        start_anew(pattern, grids, &move);
    pattern->has_position = true;
    pattern->position.rank = read->rank;
    memcpy(pattern->position.runs, read->runs, (size_t)read->rank * sizeof *read->runs);
}

bool ncref_pattern_is_steady(const struct ncref_pattern *pattern)
{
    /* A program whose very first step is to the next cell is almost always in a loop. */
    return pattern->level_count > 0 &&
           (pattern->steps_explained > 0 ||
            (pattern->mispredictions == 1 && !pattern->levels[0].skips_cells));
}

/* Steps one level, within the coordinates from `least` to `most`. */
static bool step(struct ncref_pattern *pattern, const struct ncref_grid *grids,
                 const struct ncref_level *level, uint64_t least, uint64_t most)
{
    struct ncref_run *run = &pattern->position.runs[level->axis];
    struct ncref_extent cover = ncref_grids_cover(grids, &pattern->position, level->axis);
    int64_t span = (int64_t)(ncref_run_last(*run) - run->start);
    int64_t start = level->step > 0 ? (int64_t)cover.end : (int64_t)cover.first - 1 - span;
    if (level->skips_cells && !NCREF_ADD_FITS((int64_t)run->start, level->step, &start))
        return false;
    if (start > (int64_t)most || start + span < (int64_t)least)
        return false;
    uint64_t last = ncref_min((uint64_t)start + (uint64_t)span, most);
    run->start = start < (int64_t)least ? least : (uint64_t)start;
    run->count = (last - run->start) / run->stride + 1;
    return true;
}

bool ncref_pattern_advance(struct ncref_pattern *pattern, const struct ncref_grid *grids)
{
    for (int i = 0; i < pattern->level_count; i++) {
        const struct ncref_level *level = &pattern->levels[i];
        bool is_outermost = i + 1 == pattern->level_count;
        uint64_t least = !is_outermost && level->step < 0 ? level->limit : 0;
        uint64_t most =
            !is_outermost && level->step > 0 ? level->limit : grids->var->shape[level->axis] - 1;
        if (step(pattern, grids, level, least, most))
            return true;
        if (!is_outermost)
            pattern->position.runs[level->axis] = level->first;
    }
    return false;
}

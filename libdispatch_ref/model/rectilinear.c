#include "model/rectilinear.h"

#include <stdlib.h>
#include <string.h>

int ncref_rectilinear_add(struct ncref_rectilinear_axis *axis, uint64_t length, uint64_t count,
                          uint64_t limit, struct ncref_error *err)
{
    count = axis->end < limit ? ncref_min(count, ncref_ceil_div(limit - axis->end, length)) : 0;
    if (count == 0)
        return NC_NOERR;
    if (axis->run_count == 0 || axis->runs[axis->run_count - 1].length != length) {
        if (!NCREF_RESERVE(axis->runs, axis->run_capacity, axis->run_count + 1))
            return NCREF_FAIL_MEMORY(err);
        axis->runs[axis->run_count++] =
            (struct ncref_cell_run){axis->cell_count, axis->end, length};
    }
    axis->cell_count += count;
    axis->end += count * length;
    axis->longest = ncref_max(axis->longest, length);
    return NC_NOERR;
}

void ncref_rectilinear_free(struct ncref_rectilinear *grid)
{
    for (int axis = 0; grid && axis < NCREF_MAX_RANK; axis++)
        free(grid->axes[axis].runs);
    free(grid);
}

bool ncref_rectilinear_equals(const struct ncref_rectilinear *a, const struct ncref_rectilinear *b)
{
    for (int axis = 0; a && b && axis < NCREF_MAX_RANK; axis++) {
        size_t count = a->axes[axis].run_count;
        if (count != b->axes[axis].run_count ||
            (count > 0 && memcmp(a->axes[axis].runs, b->axes[axis].runs,
                                 count * sizeof(struct ncref_cell_run)) != 0))
            return false;
    }
    return !a == !b;
}

/* The last run whose `start`, or else whose `first`, is at most `value`. */
static const struct ncref_cell_run *find_run(const struct ncref_rectilinear_axis *axis,
                                             bool by_start, uint64_t value)
{
    size_t low = 0;
    for (size_t high = axis->run_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        const struct ncref_cell_run *run = &axis->runs[middle];
        *((by_start ? run->start : run->first) <= value ? &low : &high) = middle;
    }
    return &axis->runs[low];
}

uint64_t ncref_rectilinear_find(const struct ncref_rectilinear_axis *axis, uint64_t coordinate)
{
    const struct ncref_cell_run *run = find_run(axis, true, coordinate);
    return run->first + (coordinate - run->start) / run->length;
}

struct ncref_range ncref_rectilinear_cell(const struct ncref_rectilinear_axis *axis,
                                          uint64_t position)
{
    const struct ncref_cell_run *run = find_run(axis, false, position);
    return (struct ncref_range){run->start + (position - run->first) * run->length, run->length};
}

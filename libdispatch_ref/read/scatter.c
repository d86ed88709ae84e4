#include "read/scatter.h"

#include <stdlib.h>
#include <string.h>

void ncref_destination_init(struct ncref_destination *destination, const struct ncref_var *var,
                            const struct ncref_slab *slab, nc_type type, void *values)
{
    destination->selection.rank = var->rank;
    destination->elements = 1;
    for (int axis = var->rank; axis-- > 0;) {
        uint64_t count = slab->count[axis];
        uint64_t stride = slab->stride && count > 1 ? (uint64_t)slab->stride[axis] : 1;
        destination->selection.runs[axis] = (struct ncref_run){slab->start[axis], count, stride};
        destination->steps[axis] = slab->map ? slab->map[axis] : (ptrdiff_t)destination->elements;
        destination->elements *= count;
    }
    destination->values = values;
    destination->value_size = ncref_type_size(type);
    destination->source_size = ncref_type_size(var->type);
    destination->converts = type != var->type || type == NC_STRING;
    destination->converter = ncref_converter_for(type, var->type);
}

static void add_loop(struct ncref_scatter *scatter, struct ncref_loop loop)
{
    if (loop.count == 1)
        return;
    struct ncref_loop *inner = &scatter->loops[scatter->depth - 1];
    if (inner->count == 1)
        *inner = loop;
    else if (loop.to_step == inner->to_step * (ptrdiff_t)inner->count &&
             loop.from_step == inner->from_step * (ptrdiff_t)inner->count)
        inner->count *= loop.count;
    else
        scatter->loops[scatter->depth++] = loop;
}

void ncref_scatter_plan(struct ncref_scatter *scatter, const struct ncref_destination *destination,
                        const struct ncref_box *box)
{
    scatter->destination = destination;
    scatter->to = destination->values;
    scatter->from = 0;
    scatter->takes_all = true;
    scatter->depth = 1;
    scatter->loops[0] = (struct ncref_loop){1, 1, 1};
    for (int axis = destination->selection.rank; axis-- > 0;) {
        struct ncref_run run = destination->selection.runs[axis];
        struct ncref_side side = box->sides[axis];
        uint64_t skipped = side.first > run.start ? side.first - run.start : 0;
        uint64_t end = side.first + side.length - run.start;
        if (run.stride > 1) {
            skipped = ncref_ceil_div(skipped, run.stride);
            end = ncref_ceil_div(end, run.stride);
        }
        uint64_t count = ncref_min(end, run.count) - skipped;
        ptrdiff_t to_step = destination->steps[axis];
        scatter->to += (ptrdiff_t)skipped * to_step * (ptrdiff_t)destination->value_size;
        scatter->from += (run.start + skipped * run.stride - side.first) * side.step;
        scatter->takes_all &= count == side.length;
        add_loop(scatter, (struct ncref_loop){count, to_step, (ptrdiff_t)(run.stride * side.step)});
    }
}

static bool is_plain_copy(const struct ncref_scatter *scatter)
{
    return !scatter->destination->converts && scatter->loops[0].to_step == 1 &&
           scatter->loops[0].from_step == 1;
}

bool ncref_scatter_is_direct(const struct ncref_scatter *scatter, const struct ncref_box *box)
{
    return is_plain_copy(scatter) && scatter->loops[0].count == box->elements;
}

/* Runs the loops from `level` inwards. A null converter copies bytes. */
static int run_loops(const struct ncref_scatter *scatter, int level, ncref_converter *converter,
                     char *to, const char *from)
{
    const struct ncref_destination *destination = scatter->destination;
    struct ncref_loop loop = scatter->loops[level];
    if (level == 0 && converter)
        return converter(to, loop.to_step, from, loop.from_step, loop.count);
    size_t row_bytes = scatter->loops[0].count * destination->value_size;
    if (level == 0) {
        memcpy(to, from, row_bytes);
        return NC_NOERR;
    }
    ptrdiff_t to_bytes = loop.to_step * (ptrdiff_t)destination->value_size;
    ptrdiff_t from_bytes = loop.from_step * (ptrdiff_t)destination->source_size;
    int status = NC_NOERR;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)loop.count; i++) {
        if (level == 1 && !converter) {
            memcpy(to + i * to_bytes, from + i * from_bytes, row_bytes);
            continue;
        }
        int row =
            run_loops(scatter, level - 1, converter, to + i * to_bytes, from + i * from_bytes);
        status = row != NC_NOERR ? row : status;
    }
    return status;
}

int ncref_scatter_values(const struct ncref_scatter *scatter, const void *values)
{
    const struct ncref_destination *destination = scatter->destination;
    return run_loops(scatter, scatter->depth - 1,
                     is_plain_copy(scatter) ? NULL : destination->converter, scatter->to,
                     (const char *)values + scatter->from * destination->source_size);
}

static int spread(struct ncref_scatter *scatter, ncref_converter *converter, const void *value)
{
    for (int level = 0; level < scatter->depth; level++)
        scatter->loops[level].from_step = 0;
    return run_loops(scatter, scatter->depth - 1, converter, scatter->to, value);
}

int ncref_scatter_constant(struct ncref_scatter *scatter, const void *value)
{
    return spread(scatter, scatter->destination->converter, value);
}

/* A converter in form only: `from` points to whether to free. */
static int nullify(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step, size_t count)
{
    (void)from_step;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        char **text = (char **)to + i * to_step;
        if (*(const bool *)from)
            free(*text);
        *text = NULL;
    }
    return NC_NOERR;
}

static void nullify_all(const struct ncref_destination *destination, bool frees)
{
    struct ncref_box everything = {0};
    for (int axis = 0; axis < destination->selection.rank; axis++)
        everything.sides[axis].length = ncref_run_last(destination->selection.runs[axis]) + 1;
    struct ncref_scatter scatter;
    ncref_scatter_plan(&scatter, destination, &everything);
    spread(&scatter, nullify, &frees);
}

void ncref_destination_clear_strings(const struct ncref_destination *destination)
{
    nullify_all(destination, false);
}

void ncref_destination_free_strings(const struct ncref_destination *destination)
{
    nullify_all(destination, true);
}

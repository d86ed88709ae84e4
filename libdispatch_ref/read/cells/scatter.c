#include "read/cells/scatter.h"

#include <stdlib.h>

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

void ncref_scatter_plan(struct ncref_scatter *scatter, const struct ncref_destination *destination,
                        const struct ncref_box *box)
{
    scatter->destination = destination;
    scatter->to = destination->values;
    scatter->from = 0;
    scatter->takes_all = true;
    ncref_strided_init(&scatter->copy, destination->value_size, destination->source_size);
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
        ncref_strided_add(&scatter->copy, count, to_step, (ptrdiff_t)(run.stride * side.step));
    }
}

bool ncref_scatter_is_direct(const struct ncref_scatter *scatter, const struct ncref_box *box)
{
    return !scatter->destination->converts && ncref_strided_has_rows(&scatter->copy) &&
           scatter->copy.loops[0].count == box->elements;
}

int ncref_scatter_values(const struct ncref_scatter *scatter, const void *values)
{
    const struct ncref_destination *destination = scatter->destination;
    const char *from = (const char *)values + scatter->from * destination->source_size;
    if (destination->converts)
        return ncref_strided_convert(&scatter->copy, destination->converter, scatter->to, from);
    ncref_strided_copy(&scatter->copy, scatter->to, from);
    return NC_NOERR;
}

static int spread(struct ncref_scatter *scatter, ncref_converter *converter, const void *value)
{
    for (int level = 0; level < scatter->copy.depth; level++)
        scatter->copy.loops[level].from_step = 0;
    return ncref_strided_convert(&scatter->copy, converter, scatter->to, value);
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

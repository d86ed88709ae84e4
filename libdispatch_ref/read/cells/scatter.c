#include "read/cells/scatter.h"

#include <stdlib.h>

void ncref_read_buffer_init(struct ncref_read_buffer *buffer, const struct ncref_var *var,
                            const struct ncref_slab *slab, nc_type type, void *values)
{
    buffer->selection.rank = var->rank;
    buffer->elements = 1;
    for (int axis = var->rank; axis-- > 0;) {
        uint64_t count = slab->count[axis];
        uint64_t stride = slab->stride && count > 1 ? (uint64_t)slab->stride[axis] : 1;
        buffer->selection.runs[axis] = (struct ncref_run){slab->start[axis], count, stride};
        buffer->steps[axis] = slab->map ? slab->map[axis] : (ptrdiff_t)buffer->elements;
        buffer->elements *= count;
    }
    buffer->values = values;
    buffer->value_size = ncref_type_size(type);
    buffer->source_size = ncref_type_size(var->type);
    buffer->converts = type != var->type || type == NC_STRING;
    buffer->converter = ncref_converter_for(type, var->type);
}

void ncref_scatter_plan(struct ncref_scatter *scatter, const struct ncref_read_buffer *buffer,
                        const struct ncref_box *box)
{
    scatter->buffer = buffer;
    scatter->to = buffer->values;
    scatter->from = 0;
    scatter->takes_all = true;
    ncref_strided_init(&scatter->copy, buffer->value_size, buffer->source_size);
    for (int axis = buffer->selection.rank; axis-- > 0;) {
        struct ncref_run run = buffer->selection.runs[axis];
        struct ncref_side side = box->sides[axis];
        uint64_t skipped = side.first > run.start ? side.first - run.start : 0;
        uint64_t end = side.first + side.length - run.start;
        if (run.stride > 1) {
            skipped = ncref_ceil_div(skipped, run.stride);
            end = ncref_ceil_div(end, run.stride);
        }
        uint64_t count = ncref_min(end, run.count) - skipped;
        ptrdiff_t to_step = buffer->steps[axis];
        scatter->to += (ptrdiff_t)skipped * to_step * (ptrdiff_t)buffer->value_size;
        scatter->from += (run.start + skipped * run.stride - side.first) * side.step;
        scatter->takes_all &= count == side.length;
        ncref_strided_add(&scatter->copy, count, to_step, (ptrdiff_t)(run.stride * side.step));
    }
}

bool ncref_scatter_is_direct(const struct ncref_scatter *scatter, const struct ncref_box *box)
{
    return !scatter->buffer->converts && ncref_strided_has_rows(&scatter->copy) &&
           scatter->copy.loops[0].count == box->elements;
}

int ncref_scatter_values(const struct ncref_scatter *scatter, const void *values)
{
    const struct ncref_read_buffer *buffer = scatter->buffer;
    const char *from = (const char *)values + scatter->from * buffer->source_size;
    if (buffer->converts)
        return ncref_strided_convert(&scatter->copy, buffer->converter, scatter->to, from);
    ncref_strided_copy(&scatter->copy, scatter->to, from);
    return NC_NOERR;
}

int ncref_scatter_constant(struct ncref_scatter *scatter, const void *value)
{
    for (int level = 0; level < scatter->copy.depth; level++)
        scatter->copy.loops[level].from_step = 0;
    return ncref_strided_convert(&scatter->copy, scatter->buffer->converter, scatter->to, value);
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

void ncref_read_buffer_null_strings(const struct ncref_read_buffer *buffer, bool frees)
{
    struct ncref_strided all;
    ncref_strided_init(&all, sizeof(char *), sizeof frees);
    for (int axis = buffer->selection.rank; axis-- > 0;)
        ncref_strided_add(&all, buffer->selection.runs[axis].count, buffer->steps[axis], 0);
    ncref_strided_convert(&all, nullify, buffer->values, &frees);
}

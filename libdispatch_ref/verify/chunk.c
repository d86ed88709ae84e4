#include "verify/chunk.h"

#include "base/checked.h"

void ncref_shown_chunk_box(const struct ncref_shown_chunk *chunk, struct ncref_var_box *box)
{
    const struct ncref_segment *segment = chunk->segment;
    const struct ncref_layout *layout = segment->layout;
    uint64_t number = chunk->stored->number;
    box->var = chunk->var;
    for (int axis = box->var->rank - 1; axis >= 0; axis--) {
        uint64_t grid = ncref_ceil_div(segment->shape[axis], segment->chunk[axis]);
        uint64_t start = number % grid * segment->chunk[axis];
        number /= grid;
        box->start[axis] = start + (axis == box->var->segment_axis ? segment->start : 0);
        box->chunk[axis] = axis < layout->rank ? layout->chunk[axis] : segment->chunk[axis];
        box->count[axis] = ncref_min(segment->chunk[axis], segment->shape[axis] - start);
    }
}

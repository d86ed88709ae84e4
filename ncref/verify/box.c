#include "verify/box.h"

#include "base/checked.h"
#include "sources/zarr/store.h"

void ncref_var_box_of_chunk(const struct ncref_var *var, const struct ncref_segment *segment,
                            uint64_t number, struct ncref_var_box *box)
{
    box->var = var;
    for (int axis = box->var->rank - 1; axis >= 0; axis--) {
        uint64_t grid = ncref_ceil_div(segment->shape[axis], segment->chunk[axis]);
        uint64_t start = number % grid * segment->chunk[axis];
        number /= grid;
        box->start[axis] = start + (axis == box->var->segment_axis ? segment->start : 0);
        box->chunk[axis] = segment->node->array->rank > axis ? segment->node->array->chunk[axis]
                                                             : segment->chunk[axis];
        box->count[axis] = ncref_min(segment->chunk[axis], segment->shape[axis] - start);
    }
}

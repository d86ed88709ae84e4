/* Walks through the files and objects that hold an array of the source. */
#include "write/checks/checks.h"

struct filter {
    const struct ncref_layout *layout;
    struct ncref_region box;
    ncref_ref_visitor *visit;
    void *context;
};

static int visit_if_inside(void *context, uint64_t chunk, const struct ncref_ref *ref,
                           struct ncref_error *err)
{
    const struct filter *filter = context;
    uint64_t at[NCREF_MAX_RANK] = {0};
    ncref_grid_position(filter->layout->rank, filter->layout->grid, chunk, at);
    for (int axis = 0; axis < filter->box.rank; axis++)
        if (at[axis] < filter->box.first[axis] || at[axis] >= filter->box.end[axis])
            return NC_NOERR;
    return ref->kind == NCREF_REF_ABSENT ? NC_NOERR
                                         : filter->visit(filter->context, chunk, ref, err);
}

int ncref_each_ref_in(const struct ncref_dataset *source, const struct ncref_chunk_index *index,
                      const struct ncref_region *chunks, ncref_ref_visitor *visit, void *context,
                      struct ncref_error *err)
{
    /* A variable may have more axes than its array, or none where that has one element. */
    const struct ncref_layout *layout = index->layout;
    struct ncref_region box = ncref_region_whole(layout->rank, layout->grid);
    for (int axis = 0; chunks && axis < box.rank && axis < chunks->rank; axis++) {
        box.first[axis] = chunks->first[axis];
        box.end[axis] = chunks->end[axis];
    }
    if (!source->holds_chunks)
        return ncref_index_each_ref(index, visit_if_inside,
                                    &(struct filter){layout, box, visit, context}, err);

    for (int axis = 0; axis < box.rank; axis++)
        ncref_region_divide(&box, axis, ncref_object_division(layout, axis));
    struct ncref_ref ref = {0};
    uint64_t at[NCREF_MAX_RANK];
    int status = NC_NOERR;
    for (bool more = ncref_region_start(&box, at); more && status == NC_NOERR;
         more = ncref_region_next(&box, NULL, at)) {
        uint64_t chunk = 0;
        for (int axis = 0; axis < box.rank; axis++)
            chunk = chunk * layout->grid[axis] +
                    ncref_division_cell(ncref_object_division(layout, axis), at[axis]).offset;
        status = ncref_index_locate(index, chunk, NULL, &ref, err);
        if (status == NC_NOERR)
            status = visit(context, chunk, &ref, err);
    }
    ncref_ref_reset(&ref);
    return status;
}

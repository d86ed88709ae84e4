/* A variable's segments: which stored arrays hold its values, and what absent chunks read as. */
#include "model/dataset.h"

#include "model/elements.h"
#include "model/types.h"
#include "model/version.h"

#include <stdlib.h>
#include <string.h>

int ncref_segment_set_absent(struct ncref_segment *segment, nc_type type, const void *value,
                             struct ncref_error *err)
{
    union ncref_value copy = {0};
    if (ncref_converter_for(type, type)(&copy, 1, value, 1, 1) != NC_NOERR)
        return NCREF_FAIL_MEMORY(err);
    if (type == NC_STRING)
        free(segment->absent.text);
    segment->absent = copy;
    return NC_NOERR;
}

/* Appends a segment that starts where the last one ends along `segment_axis`, and has the given
 * `shape` and `chunk`. It has no index, and reads as the variable's fill value. */
static int add_segment(struct ncref_var *var, const uint64_t *shape, const uint64_t *chunk,
                       struct ncref_segment **segment, struct ncref_error *err)
{
    /* The room is always the next power of two, so it needs no field of its own. */
    size_t count = var->segment_count;
    if ((count & (count - 1)) == 0) {
        void *grown = reallocarray(var->segments, count ? 2 * count : 1, sizeof *var->segments);
        if (!grown)
            return NCREF_FAIL_MEMORY(err);
        var->segments = grown;
    }
    struct ncref_segment *added = &var->segments[var->segment_count++];
    *added = (struct ncref_segment){0};
    if (count > 0)
        added->start = added[-1].start + added[-1].shape[var->segment_axis];
    for (int axis = 0; axis < var->rank; axis++) {
        added->shape[axis] = shape[axis];
        added->chunk[axis] = chunk[axis];
    }
    *segment = added;
    union ncref_value fill = ncref_var_fill(var);
    return ncref_segment_set_absent(added, var->type, &fill, err);
}

int ncref_var_add_gap(struct ncref_var *var, const uint64_t *chunk, uint64_t length,
                      struct ncref_error *err)
{
    uint64_t shape[NCREF_MAX_RANK];
    memcpy(shape, var->shape, sizeof shape);
    shape[var->segment_axis] = length;
    struct ncref_segment *segment;
    return add_segment(var, shape, chunk, &segment, err);
}

static int add_translation(const struct ncref_var *var, const struct ncref_placement *place,
                           const struct ncref_dtype *dtype, struct ncref_segment *segment,
                           struct ncref_error *err)
{
    const struct ncref_field *field = place->field;
    if (!field && !place->packed_attrs && place->skipped == 0 && var->type != NC_STRING &&
        !segment->layout->is_transposed && ncref_dtype_is_plain(dtype))
        return NC_NOERR;
    struct ncref_translation *how = malloc(sizeof *how);
    if (!how)
        return NCREF_FAIL_MEMORY(err);
    *how =
        (struct ncref_translation){.dtype = dtype,
                                   .offset = field ? field->offset : 0,
                                   .repeat = field ? ncref_volume(field->rank, field->shape, 1) : 1,
                                   .skipped = place->skipped,
                                   .is_packed = place->packed_attrs != NULL};
    segment->translation = how;
    return NC_NOERR;
}

static int set_packing(const struct ncref_var *var, const struct ncref_placement *place,
                       struct ncref_segment *segment, struct ncref_error *err)
{
    struct ncref_translation *how = segment->translation;
    union ncref_value fill = ncref_var_fill(var);
    ncref_converter_for(NC_DOUBLE, var->type)(&how->fill, 1, &fill, 1, 1);

    nc_type type = ncref_dtype_shown_as(how->dtype);
    NCREF_TRY(ncref_attrs_put_all(&how->packed_attrs, place->packed_attrs, err));
    NCREF_TRY(ncref_packing_read(&how->packed_attrs, type, &how->packing, err));
    how->stored_absent =
        place->absent
            ? *place->absent
            : ncref_var_fill(&(struct ncref_var){.type = type, .attrs = how->packed_attrs});
    ncref_unpack(&how->packing, &how->stored_absent, 1, var->type, how->fill, &segment->absent);
    return NC_NOERR;
}

int ncref_var_add_stored(struct ncref_var *var, const struct ncref_chunk_index *index,
                         const struct ncref_placement *place, struct ncref_error *err)
{
    const struct ncref_layout *layout = index->layout;
    const struct ncref_dtype *dtype = place->field ? &place->field->dtype : &layout->dtype;
    /* The variable's last axes may lie inside an element. */
    int stored_rank =
        var->rank - (place->field ? place->field->rank : 0) - (dtype->kind == NCREF_KIND_RAW);
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++) {
        uint64_t skipped = axis == var->segment_axis ? place->skipped : 0;
        bool is_stored = axis < stored_rank;
        shape[axis] = is_stored ? layout->shape[axis] - skipped : var->shape[axis];
        chunk[axis] = is_stored ? layout->chunk[axis] - skipped : ncref_max(var->shape[axis], 1);
    }
    struct ncref_segment *segment;
    NCREF_TRY(add_segment(var, shape, chunk, &segment, err));
    segment->layout = layout;
    segment->index = index;
    NCREF_TRY(add_translation(var, place, dtype, segment, err));
    if (place->packed_attrs)
        return set_packing(var, place, segment, err);
    return place->absent ? ncref_segment_set_absent(segment, var->type, place->absent, err)
                         : NC_NOERR;
}

bool ncref_var_is_segmented(const struct ncref_var *var)
{
    const struct ncref_translation *how =
        var->segment_count > 0 ? var->segments->translation : NULL;
    return var->segment_count > 1 || (how && (how->is_packed || how->skipped > 0));
}

static int fetch_page(const struct ncref_dataset *dataset, const struct ncref_chunk_index *index,
                      const struct ncref_ref *ref, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_target_location(dataset, ref, &location, err));
    struct ncref_request request = {.location = location,
                                    .span = NCREF_SPAN_WHOLE,
                                    .length = NCREF_MAX_PAGE_BYTES,
                                    .flags = NCREF_MAY_BE_ABSENT};
    struct ncref_block page = {0};
    int status = ncref_io_run(dataset->settings, &request, 1, err);
    if (status == NC_NOERR)
        status = ncref_index_check_object(index, &request, err);
    bool is_absent = request.outcome == NCREF_GOT_ABSENT;
    if (status == NC_NOERR && is_absent)
        status = ncref_index_recheck(index, dataset->settings, err);
    if (status == NC_NOERR && is_absent)
        index->ops->note_absent_page(index, ref->page);
    else if (status == NC_NOERR)
        status = index->ops->parse_page(index, ref->page, request.body.data, request.body.size,
                                        &page, err);
    ncref_block_reset(&page);
    ncref_block_reset(&request.body);
    free(location);
    return status;
}

int ncref_segment_absent(const struct ncref_var *var, const struct ncref_segment *segment,
                         union ncref_value *value, struct ncref_error *err)
{
    const struct ncref_chunk_index *index = segment->index;
    *value = segment->absent;
    if (!index || !index->absent_may_be_zero || var->type == NC_STRING)
        return NC_NOERR;
    struct ncref_ref ref = {0};
    int status = index->ops->locate_absent(index, &ref, err);
    while (status == NC_NOERR && ref.is_page) {
        status = fetch_page(var->group->dataset, index, &ref, err);
        if (status == NC_NOERR)
            status = index->ops->locate_absent(index, &ref, err);
    }
    if (ref.reads_as_zero)
        *value = (union ncref_value){0};
    ncref_ref_reset(&ref);
    return status;
}

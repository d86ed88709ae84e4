#include "model/values.h"

#include "base/bytes.h"
#include "model/elements.h"
#include "model/types.h"

#include <string.h>

/* Replaces a chunk's elements of `stride` bytes by the `size` bytes at `offset` of each, in C order
 * and without the positions that the segment skips. */
static int arrange(const struct ncref_var *var, const struct ncref_segment *segment, size_t stride,
                   size_t offset, size_t size, struct ncref_block *elements,
                   struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    if (!layout->is_transposed && segment->translation->skipped == 0 && size == stride)
        return NC_NOERR;
    uint64_t steps[NCREF_MAX_RANK] = {0};
    uint64_t step = 1;
    for (int stored = layout->rank; stored-- > 0;) {
        int axis = layout->is_transposed ? layout->stored_axes[stored] : stored;
        steps[axis] = step;
        step *= layout->chunk[axis];
    }
    struct ncref_strided copy;
    ncref_strided_init(&copy, size, stride);
    uint64_t total = 1;
    for (int axis = layout->rank; axis-- > 0;) {
        uint64_t skipped = axis == var->segment_axis ? segment->translation->skipped : 0;
        uint64_t count = layout->chunk[axis] - skipped;
        ncref_strided_add(&copy, count, (ptrdiff_t)total, (ptrdiff_t)steps[axis]);
        offset += skipped * steps[axis] * stride;
        total *= count;
    }
    struct ncref_block arranged = {0};
    NCREF_TRY(ncref_block_resize(&arranged, total * size, err));
    ncref_strided_copy(&copy, arranged.data, elements->data + offset);
    ncref_block_reset(elements);
    *elements = arranged;
    return NC_NOERR;
}

/* Decodes a chunk. Of elements with a fixed size, only the variable's own part is left. */
static int decode_elements(const struct ncref_var *var, const struct ncref_segment *segment,
                           const uint8_t *bytes, size_t size, struct ncref_block *elements,
                           struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    const struct ncref_translation *how = segment->translation;
    NCREF_TRY(ncref_pipeline_decode(layout->pipeline, bytes, size, elements, err));
    if (how->dtype->kind == NCREF_KIND_VLEN)
        return NC_NOERR;
    return arrange(var, segment, layout->dtype.size, how->offset, how->dtype->size * how->repeat,
                   elements, err);
}

static int unpack_elements(const struct ncref_var *var, const struct ncref_translation *how,
                           struct ncref_block *elements, size_t count, void *values,
                           struct ncref_error *err)
{
    struct ncref_block widened = {0};
    struct ncref_block *numbers = ncref_dtype_is_plain(how->dtype) ? elements : &widened;
    int status = ncref_block_resize(numbers, count * ncref_type_size(how->packing.type), err);
    if (status == NC_NOERR)
        status = ncref_elements_to_numbers(how->dtype, elements->data, count, numbers->data, err);
    if (status == NC_NOERR)
        ncref_unpack(&how->packing, numbers->data, count, var->type, how->fill, values);
    ncref_block_reset(&widened);
    return status;
}

static int decode_numbers(const struct ncref_var *var, const struct ncref_segment *segment,
                          const uint8_t *bytes, size_t size, void *values, struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    const struct ncref_translation *how = segment->translation;
    if (!how) {
        NCREF_TRY(ncref_pipeline_decode_into(layout->pipeline, bytes, size, values, err));
        return ncref_elements_to_numbers(&layout->dtype, values, layout->chunk_elements, values,
                                         err);
    }

    struct ncref_block elements = {0};
    int status = decode_elements(var, segment, bytes, size, &elements, err);
    size_t count = elements.size / how->dtype->size;
    if (status == NC_NOERR && how->is_packed)
        status = unpack_elements(var, how, &elements, count, values, err);
    else if (status == NC_NOERR)
        status = ncref_elements_to_numbers(how->dtype, elements.data, count, values, err);
    ncref_block_reset(&elements);
    return status;
}

/* Strings, each with its NUL, and where each starts. */
struct strings {
    struct ncref_buf text;
    struct ncref_block starts; /* of size_t */
};

static int split_strings(const struct ncref_var *var, const struct ncref_segment *segment,
                         const struct ncref_block *elements, struct strings *strings,
                         struct ncref_error *err)
{
    const struct ncref_dtype *dtype = segment->translation->dtype;
    bool is_vlen = dtype->kind == NCREF_KIND_VLEN;
    size_t count = is_vlen ? segment->layout->chunk_elements : elements->size / dtype->size;
    NCREF_TRY(ncref_block_resize(&strings->starts, count * sizeof(size_t), err));
    size_t *starts = (size_t *)strings->starts.data;
    /* The pipeline has checked the count and the lengths of variable-length strings. */
    for (size_t i = 0, at = 4; i < count; i++) {
        starts[i] = strings->text.size;
        if (is_vlen) {
            size_t size = ncref_load_le(elements->data + at, 4);
            /* A plain file shows HDF5's null strings as netCDF-C does; see ncref_null_string. */
            if (size == 1 && elements->data[at + 4] == '\0' && var->group->dataset->version)
                starts[i] = SIZE_MAX;
            ncref_buf_append(&strings->text, elements->data + at + 4, size);
            ncref_buf_append(&strings->text, "", 1);
            at += 4 + size;
        } else {
            ncref_element_to_text(dtype, elements->data + i * dtype->size, &strings->text);
        }
    }
    return is_vlen ? arrange(var, segment, sizeof(size_t), 0, sizeof(size_t), &strings->starts, err)
                   : NC_NOERR;
}

static int lay_out_strings(const struct strings *strings, struct ncref_block *values,
                           struct ncref_error *err)
{
    if (strings->text.failed)
        return NCREF_FAIL_MEMORY(err);
    size_t count = strings->starts.size / sizeof(size_t);
    NCREF_TRY(ncref_block_resize(values, count * sizeof(char *) + strings->text.size, err));
    char **pointers = (char **)values->data;
    char *text = (char *)(pointers + count);
    if (strings->text.data)
        memcpy(text, strings->text.data, strings->text.size);
    const size_t *starts = (const size_t *)strings->starts.data;
    for (size_t i = 0; i < count; i++)
        pointers[i] = starts[i] != SIZE_MAX ? text + starts[i] : NULL;
    return NC_NOERR;
}

static int decode_strings(const struct ncref_var *var, const struct ncref_segment *segment,
                          const uint8_t *bytes, size_t size, struct ncref_block *values,
                          struct ncref_error *err)
{
    struct ncref_block elements = {0};
    struct strings strings = {0};
    int status = decode_elements(var, segment, bytes, size, &elements, err);
    if (status == NC_NOERR)
        status = split_strings(var, segment, &elements, &strings, err);
    ncref_block_reset(&elements);
    if (status == NC_NOERR)
        status = lay_out_strings(&strings, values, err);
    ncref_block_reset(&strings.starts);
    ncref_buf_reset(&strings.text);
    return status;
}

/* A segment whose chunks all have the shape of one chunk of a rectilinear grid. */
struct regular_view {
    struct ncref_segment segment;
    struct ncref_layout layout;
};

/* Points *segment to one that describes the chunk. The caller frees the view's pipeline, also on
 * failure. */
static int describe_chunk(const struct ncref_segment **segment, uint64_t chunk,
                          struct regular_view *view, struct ncref_error *err)
{
    const struct ncref_layout *layout = (*segment)->layout;
    view->layout.pipeline = NULL;
    if (layout->unreadable)
        return ncref_error_copy(err, layout->unreadable);
    if (!layout->rectilinear)
        return NC_NOERR;
    NCREF_TRY(ncref_layout_for_chunk(layout, chunk, &view->layout, err));
    view->segment = **segment;
    view->segment.layout = &view->layout;
    memcpy(view->segment.chunk, view->layout.chunk, sizeof view->segment.chunk);
    *segment = &view->segment;
    return NC_NOERR;
}

int ncref_values_decode_into(const struct ncref_var *var, const struct ncref_segment *segment,
                             uint64_t chunk, const uint8_t *bytes, size_t size, void *values,
                             struct ncref_error *err)
{
    struct regular_view view;
    int status = describe_chunk(&segment, chunk, &view, err);
    if (status == NC_NOERR)
        status = decode_numbers(var, segment, bytes, size, values, err);
    ncref_pipeline_free(view.layout.pipeline);
    return status;
}

int ncref_values_decode(const struct ncref_var *var, const struct ncref_segment *segment,
                        uint64_t chunk, const uint8_t *bytes, size_t size,
                        struct ncref_block *values, struct ncref_error *err)
{
    struct regular_view view;
    int status = describe_chunk(&segment, chunk, &view, err);
    size_t total = ncref_volume(var->rank, segment->chunk, ncref_type_size(var->type));
    if (status == NC_NOERR)
        status = var->type == NC_STRING ? decode_strings(var, segment, bytes, size, values, err)
                                        : ncref_block_resize(values, total, err);
    if (status == NC_NOERR && var->type != NC_STRING)
        status = decode_numbers(var, segment, bytes, size, values->data, err);
    if (status != NC_NOERR)
        ncref_block_reset(values);
    ncref_pipeline_free(view.layout.pipeline);
    return status;
}

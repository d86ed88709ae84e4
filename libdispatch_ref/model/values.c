#include "model/values.h"

#include "base/bytes.h"
#include "model/elements.h"
#include "model/types.h"

#include <string.h>

/* The places in a stored chunk of a segment's elements, counted in elements. */
struct walk {
    int rank;
    uint64_t count[NCREF_MAX_RANK];
    uint64_t step[NCREF_MAX_RANK];
    uint64_t first;
    uint64_t total;
};

static void plan_walk(const struct ncref_var *var, const struct ncref_segment *segment,
                      struct walk *walk)
{
    const struct ncref_layout *layout = segment->layout;
    uint64_t skipped = segment->translation->skipped;
    *walk = (struct walk){.rank = 1, .count = {layout->chunk_elements}, .step = {1}};
    walk->total = layout->chunk_elements;
    if (layout->rank == 0 || (!layout->is_transposed && skipped == 0))
        return;

    walk->rank = layout->rank;
    walk->total = 1;
    uint64_t step = 1;
    for (int stored = layout->rank - 1; stored >= 0; stored--) {
        int axis = layout->is_transposed ? layout->stored_axes[stored] : stored;
        walk->step[axis] = step;
        step *= layout->chunk[axis];
        walk->count[axis] = layout->chunk[axis] - (axis == var->segment_axis ? skipped : 0);
        walk->total *= walk->count[axis];
    }
    walk->first = skipped * walk->step[var->segment_axis];
}

/* Replaces a decoded chunk by the `size` bytes at `offset` of each element, in C order. */
static int arrange(const struct walk *walk, size_t stride, size_t offset, size_t size,
                   struct ncref_block *elements, struct ncref_error *err)
{
    if (walk->rank == 1 && walk->first == 0 && size == stride)
        return NC_NOERR;
    struct ncref_block arranged = {0};
    NCREF_TRY(ncref_block_resize(&arranged, walk->total * size, err));
    struct ncref_strided copy;
    ncref_strided_init(&copy, size, stride);
    uint64_t to_step = 1;
    for (int axis = walk->rank; axis-- > 0; to_step *= walk->count[axis])
        ncref_strided_add(&copy, walk->count[axis], (ptrdiff_t)to_step,
                          (ptrdiff_t)walk->step[axis]);
    ncref_strided_copy(&copy, arranged.data, elements->data + walk->first * stride + offset);
    ncref_block_reset(elements);
    *elements = arranged;
    return NC_NOERR;
}

/* Decodes the variable's own part of a chunk of fixed-size elements. */
static int decode_elements(const struct ncref_segment *segment, const struct walk *walk,
                           const uint8_t *bytes, size_t size, struct ncref_block *elements,
                           struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    const struct ncref_translation *how = segment->translation;
    NCREF_TRY(ncref_pipeline_decode(layout->pipeline, bytes, size, elements, err));
    return arrange(walk, layout->dtype.size, how->offset, how->dtype->size * how->repeat, elements,
                   err);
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

int ncref_values_decode_into(const struct ncref_var *var, const struct ncref_segment *segment,
                             const uint8_t *bytes, size_t size, void *values,
                             struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    const struct ncref_translation *how = segment->translation;
    if (layout->unreadable)
        return NCREF_FAIL(err, layout->unreadable->code, "%s", layout->unreadable->text);
    if (!how) {
        NCREF_TRY(ncref_pipeline_decode_into(layout->pipeline, bytes, size, values, err));
        return ncref_elements_to_numbers(&layout->dtype, values, layout->chunk_elements, values,
                                         err);
    }

    struct walk walk;
    plan_walk(var, segment, &walk);
    size_t count = walk.total * how->repeat;
    struct ncref_block elements = {0};
    int status = decode_elements(segment, &walk, bytes, size, &elements, err);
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

static int split_items(const struct ncref_block *items, uint64_t count, struct strings *strings,
                       struct ncref_error *err)
{
    if (items->size < 4 || ncref_load_le(items->data, 4) != count || count > items->size / 4)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the chunk does not hold its %zu strings",
                          (size_t)count);
    NCREF_TRY(ncref_block_resize(&strings->starts, count * sizeof(size_t), err));
    size_t *starts = (size_t *)strings->starts.data;
    size_t at = 4;
    for (size_t i = 0; i < count; i++) {
        if (items->size - at < 4 || ncref_load_le(items->data + at, 4) > items->size - at - 4)
            return NCREF_FAIL(err, NCREF_ECORRUPT, "the chunk ends inside string %zu", i);
        size_t size = ncref_load_le(items->data + at, 4);
        starts[i] = strings->text.size;
        ncref_buf_append(&strings->text, items->data + at + 4, size);
        ncref_buf_append(&strings->text, "", 1);
        at += 4 + size;
    }
    return NC_NOERR;
}

static int split_elements(const struct ncref_dtype *dtype, const uint8_t *elements, size_t count,
                          struct strings *strings, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(&strings->starts, count * sizeof(size_t), err));
    size_t *starts = (size_t *)strings->starts.data;
    for (size_t i = 0; i < count; i++) {
        starts[i] = strings->text.size;
        ncref_element_to_text(dtype, elements + i * dtype->size, &strings->text);
    }
    return NC_NOERR;
}

static int split_chunk(const struct ncref_var *var, const struct ncref_segment *segment,
                       const uint8_t *bytes, size_t size, struct ncref_block *elements,
                       struct strings *strings, struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    const struct ncref_translation *how = segment->translation;
    struct walk walk;
    plan_walk(var, segment, &walk);
    if (how->dtype->kind != NCREF_KIND_VLEN) {
        NCREF_TRY(decode_elements(segment, &walk, bytes, size, elements, err));
        return split_elements(how->dtype, elements->data, walk.total * how->repeat, strings, err);
    }
    NCREF_TRY(ncref_pipeline_decode(layout->pipeline, bytes, size, elements, err));
    NCREF_TRY(split_items(elements, layout->chunk_elements, strings, err));
    return arrange(&walk, sizeof(size_t), 0, sizeof(size_t), &strings->starts, err);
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
    for (size_t i = 0; i < count; i++)
        pointers[i] = text + ((const size_t *)strings->starts.data)[i];
    return NC_NOERR;
}

static int decode_strings(const struct ncref_var *var, const struct ncref_segment *segment,
                          const uint8_t *bytes, size_t size, struct ncref_block *values,
                          struct ncref_error *err)
{
    struct ncref_block elements = {0};
    struct strings strings = {0};
    int status = split_chunk(var, segment, bytes, size, &elements, &strings, err);
    ncref_block_reset(&elements);
    if (status == NC_NOERR)
        status = lay_out_strings(&strings, values, err);
    ncref_block_reset(&strings.starts);
    ncref_buf_reset(&strings.text);
    return status;
}

int ncref_values_decode(const struct ncref_var *var, const struct ncref_segment *segment,
                        const uint8_t *bytes, size_t size, struct ncref_block *values,
                        struct ncref_error *err)
{
    const struct ncref_error *unreadable = segment->layout->unreadable;
    if (unreadable)
        return NCREF_FAIL(err, unreadable->code, "%s", unreadable->text);
    if (var->type == NC_STRING)
        return decode_strings(var, segment, bytes, size, values, err);

    size_t total = ncref_type_size(var->type);
    for (int axis = 0; axis < var->rank; axis++)
        total *= segment->chunk[axis];
    NCREF_TRY(ncref_block_resize(values, total, err));
    int status = ncref_values_decode_into(var, segment, bytes, size, values->data, err);
    if (status != NC_NOERR)
        ncref_block_reset(values);
    return status;
}

#include "copy/write/encode.h"

#include "base/strided.h"
#include "plugins/strings.h"

/* Whether values, which are in this machine's byte order, differ from stored elements. */
static bool swaps(const struct ncref_copy_array *array)
{
    return array->big_endian && !array->is_view && array->element_size > 1 &&
           array->var->type != NC_STRING;
}

static const void *fill_of(const struct ncref_layout *stored)
{
    return stored->has_fill && stored->dtype.kind != NCREF_KIND_VLEN ? stored->fill.data : NULL;
}

static bool is_all_fill(const struct ncref_copy_array *array, const uint8_t *elements, size_t size)
{
    const void *fill = fill_of(array->stored);
    size_t step = array->element_size;
    return fill && memcmp(elements, fill, step) == 0 &&
           memcmp(elements, elements + step, size - step) == 0;
}

/* Encoders take room for the worst case, which is better used again than held by an upload. */
static int encode(const struct ncref_copy_array *array, const void *elements, size_t size,
                  struct ncref_block *bytes, struct ncref_error *err)
{
    struct ncref_block roomy = {0};
    NCREF_TRY(ncref_pipeline_encode(array->stored->pipeline, elements, size, &roomy, err));
    if (roomy.size > roomy.capacity - roomy.capacity / 4) {
        *bytes = roomy;
        return NC_NOERR;
    }
    int status = ncref_block_resize(bytes, roomy.size, err);
    if (status == NC_NOERR)
        memcpy(bytes->data, roomy.data, roomy.size);
    ncref_block_reset(&roomy);
    return status;
}

static int encode_strings(const struct ncref_copy_array *array, const char *const *strings,
                          struct ncref_block *bytes, struct ncref_error *err)
{
    struct ncref_buf items = {0};
    ncref_strings_pack(strings, array->stored->chunk_elements, NULL, &items);
    int status =
        items.failed ? NCREF_FAIL_MEMORY(err) : encode(array, items.data, items.size, bytes, err);
    ncref_buf_reset(&items);
    return status;
}

static int encode_elements(const struct ncref_copy_array *array, const uint8_t *elements,
                           struct ncref_block *bytes, struct ncref_error *err)
{
    size_t size = array->stored->chunk_elements * array->element_size;
    if (array->var->type == NC_STRING)
        return encode_strings(array, (const char *const *)elements, bytes, err);
    return is_all_fill(array, elements, size) ? NC_NOERR
                                              : encode(array, elements, size, bytes, err);
}

int ncref_encode_chunk(const struct ncref_copy_array *array, const struct ncref_region *elements,
                       const uint8_t *values, uint64_t chunk, struct ncref_block *bytes,
                       struct ncref_error *err)
{
    uint64_t start[NCREF_MAX_RANK];
    uint64_t count[NCREF_MAX_RANK];
    uint64_t block[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->stored->grid, chunk, start);
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t first = start[axis] * array->chunk[axis];
        start[axis] = first - elements->first[axis];
        count[axis] = ncref_min(array->chunk[axis], array->shape[axis] - first);
        block[axis] = elements->end[axis] - elements->first[axis];
    }
    size_t size = array->element_size;
    size_t total = array->stored->chunk_elements;
    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, array->rank, count, array->chunk, block);
    values += ncref_grid_number(array->rank, block, start) * size;
    bool is_one_row = ncref_strided_has_rows(&copy) && copy.loops[0].count == total;
    if (is_one_row && !swaps(array))
        return encode_elements(array, values, bytes, err);

    struct ncref_block gathered = {0};
    NCREF_TRY(ncref_block_resize(&gathered, total * size, err));
    if (ncref_volume(array->rank, count, 1) < total) {
        ncref_repeat(gathered.data, total, fill_of(array->stored), size);
        if (swaps(array)) /* the fill is in the stored order already, and is swapped again below */
            ncref_swap_bytes(gathered.data, gathered.data, total, size);
    }
    if (!is_one_row)
        ncref_strided_copy(&copy, gathered.data, values);
    if (swaps(array))
        ncref_swap_bytes(gathered.data, is_one_row ? values : gathered.data, total, size);
    int status = encode_elements(array, gathered.data, bytes, err);
    ncref_block_reset(&gathered);
    return status;
}

int ncref_encode_absent(const struct ncref_copy_array *array, const struct ncref_segment *segment,
                        struct ncref_block *bytes, struct ncref_error *err)
{
    size_t size = array->element_size;
    union ncref_value absent;
    NCREF_TRY(ncref_segment_absent(array->var, segment, &absent, err));
    if (swaps(array))
        ncref_swap_bytes(&absent, &absent, 1, size);
    const uint8_t *element = array->is_view ? fill_of(segment->node->array) : absent.bytes;
    if (element && is_all_fill(array, element, size))
        return NC_NOERR;
    struct ncref_block elements = {0};
    NCREF_TRY(ncref_block_resize(&elements, array->stored->chunk_elements * size, err));
    ncref_repeat(elements.data, array->stored->chunk_elements, element, size);
    int status = encode_elements(array, elements.data, bytes, err);
    ncref_block_reset(&elements);
    return status;
}

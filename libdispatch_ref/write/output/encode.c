/* From values to chunks as they are stored. */
#include "write/output/output.h"

#include "base/parallel.h"
#include "base/strided.h"
#include "plugins/strings.h"

static const void *fill_of(const struct ncref_output_array *array)
{
    return array->stored->has_fill && !array->is_text ? array->stored->fill.data : NULL;
}

static bool is_all_fill(const struct ncref_output_array *array, const uint8_t *elements,
                        size_t size)
{
    const void *fill = fill_of(array);
    size_t step = array->value_size;
    return fill && memcmp(elements, fill, step) == 0 &&
           memcmp(elements, elements + step, size - step) == 0;
}

/* Encoders take room for the worst case, which is better used again than held by an upload. */
static int encode(const struct ncref_output_array *array, const void *elements, size_t size,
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

int ncref_encode_elements(const struct ncref_output_array *array, const void *elements,
                          struct ncref_block *bytes, struct ncref_error *err)
{
    size_t size = array->stored->chunk_elements * array->value_size;
    if (!array->is_text)
        return is_all_fill(array, elements, size) ? NC_NOERR
                                                  : encode(array, elements, size, bytes, err);
    struct ncref_buf items = {0};
    ncref_strings_pack((const char *const *)elements, array->stored->chunk_elements, NULL, &items);
    int status =
        items.failed ? NCREF_FAIL_MEMORY(err) : encode(array, items.data, items.size, bytes, err);
    ncref_buf_reset(&items);
    return status;
}

struct batch {
    const struct ncref_output_array *array;
    const struct ncref_region *elements;
    const uint8_t *values;
    struct ncref_output_chunk *chunks;
};

static int encode_chunk(void *context, size_t index, struct ncref_error *err)
{
    const struct batch *batch = context;
    const struct ncref_output_array *array = batch->array;
    const struct ncref_layout *stored = array->stored;
    struct ncref_block *bytes = &batch->chunks[index].bytes;
    uint64_t start[NCREF_MAX_RANK];
    uint64_t count[NCREF_MAX_RANK]; /* of the chunk's elements that are inside the array */
    uint64_t box[NCREF_MAX_RANK];
    ncref_chunk_start(stored, batch->chunks[index].number, start);
    for (int axis = 0; axis < stored->rank; axis++) {
        count[axis] = ncref_min(stored->chunk[axis], stored->shape[axis] - start[axis]);
        box[axis] = batch->elements->end[axis] - batch->elements->first[axis];
    }
    size_t size = array->value_size;
    size_t total = stored->chunk_elements;
    const uint8_t *values = batch->values + ncref_region_offset(batch->elements, start) * size;
    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, stored->rank, count, stored->chunk, box);
    bool is_one_row = ncref_strided_has_rows(&copy) && copy.loops[0].count == total;
    if (is_one_row && !array->swaps)
        return ncref_encode_elements(array, values, bytes, err);

    struct ncref_block gathered = {0};
    NCREF_TRY(ncref_block_resize(&gathered, total * size, err));
    if (ncref_volume(stored->rank, count, 1) < total) {
        ncref_repeat(gathered.data, total, fill_of(array), size);
        if (array->swaps) /* the fill is in the stored order already, and is swapped again below */
            ncref_swap_bytes(gathered.data, gathered.data, total, size);
    }
    if (!is_one_row)
        ncref_strided_copy(&copy, gathered.data, values);
    if (array->swaps)
        ncref_swap_bytes(gathered.data, is_one_row ? values : gathered.data, total, size);
    int status = ncref_encode_elements(array, gathered.data, bytes, err);
    ncref_block_reset(&gathered);
    return status;
}

int ncref_encode_chunks(const struct ncref_output_array *array, const struct ncref_region *elements,
                        const void *values, struct ncref_output_chunk *chunks, size_t count,
                        struct ncref_error *err)
{
    int status = ncref_parallel_for_on_pool(count, encode_chunk,
                                            &(struct batch){array, elements, values, chunks}, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the copy of %s", array->documents.path);
    return status;
}

int ncref_encode_constant(const struct ncref_output_array *array, const void *value,
                          struct ncref_block *bytes, struct ncref_error *err)
{
    size_t size = array->value_size;
    union ncref_value swapped;
    if (value && array->swaps) {
        ncref_swap_bytes(&swapped, value, 1, size);
        value = &swapped;
    }
    if (value && is_all_fill(array, value, size))
        return NC_NOERR;
    struct ncref_block elements = {0};
    NCREF_TRY(ncref_block_resize(&elements, array->stored->chunk_elements * size, err));
    ncref_repeat(elements.data, array->stored->chunk_elements, value, size);
    int status = ncref_encode_elements(array, elements.data, bytes, err);
    ncref_block_reset(&elements);
    return status;
}

#include "copy/write/encode.h"

#include "plugins/strings.h"

/* Whether values, which are in this machine's byte order, differ from stored elements. */
static bool swaps(const struct ncref_copy_array *array)
{
    return array->big_endian && !array->is_view && array->element_size > 1 &&
           array->var->type != NC_STRING;
}

/* `element` may be null for zeros. */
static void repeat(uint8_t *to, size_t size, const void *element, size_t element_size)
{
    if (!element) {
        memset(to, 0, size);
        return;
    }
    memcpy(to, element, element_size);
    for (size_t done = element_size; done < size; done *= 2)
        memcpy(to + done, to, ncref_min(done, size - done));
}

static const void *fill_of(const struct ncref_array *stored)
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

/* How the part of a chunk that is inside the array lies in a block, as runs of bytes. */
struct runs {
    struct ncref_region starts; /* the axes along which runs follow each other */
    size_t size;
    size_t first; /* these three in bytes */
    size_t from_step[NCREF_MAX_RANK];
    size_t to_step[NCREF_MAX_RANK];
    bool is_whole;
};

static void plan_runs(const struct ncref_copy_array *array, const struct ncref_region *elements,
                      uint64_t chunk, struct runs *runs)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->stored->grid, chunk, at);
    *runs =
        (struct runs){.starts.rank = array->rank, .size = array->element_size, .is_whole = true};
    size_t from_step = array->element_size;
    size_t to_step = array->element_size;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        uint64_t first = at[axis] * array->chunk[axis];
        uint64_t length = ncref_min(array->chunk[axis], array->shape[axis] - first);
        runs->first += (first - elements->first[axis]) * from_step;
        runs->is_whole &= length == array->chunk[axis];
        runs->starts.end[axis] = length;
        runs->from_step[axis] = from_step;
        runs->to_step[axis] = to_step;
        bool continues_run = length == 1 || (runs->size == from_step && runs->size == to_step);
        if (runs->starts.rank == axis + 1 && continues_run) {
            runs->starts.rank = axis;
            runs->size *= length;
        }
        from_step *= elements->end[axis] - elements->first[axis];
        to_step *= array->chunk[axis];
    }
}

static void gather(const struct ncref_copy_array *array, const struct runs *runs,
                   const uint8_t *values, uint8_t *to)
{
    const struct ncref_region *starts = &runs->starts;
    size_t size = array->element_size;
    bool must_swap = swaps(array);
    uint64_t at[NCREF_MAX_RANK];
    for (bool more = ncref_region_start(starts, at); more;
         more = ncref_region_next(starts, NULL, at)) {
        size_t from_offset = runs->first;
        size_t to_offset = 0;
        for (int axis = 0; axis < starts->rank; axis++) {
            from_offset += at[axis] * runs->from_step[axis];
            to_offset += at[axis] * runs->to_step[axis];
        }
        if (must_swap)
            ncref_swap_bytes(to + to_offset, values + from_offset, runs->size / size, size);
        else
            memcpy(to + to_offset, values + from_offset, runs->size);
    }
}

int ncref_encode_chunk(const struct ncref_copy_array *array, const struct ncref_region *elements,
                       const uint8_t *values, uint64_t chunk, struct ncref_block *bytes,
                       struct ncref_error *err)
{
    struct runs runs;
    plan_runs(array, elements, chunk, &runs);
    if (runs.is_whole && runs.starts.rank == 0 && !swaps(array))
        return encode_elements(array, values + runs.first, bytes, err);
    struct ncref_block gathered = {0};
    NCREF_TRY(
        ncref_block_resize(&gathered, array->stored->chunk_elements * array->element_size, err));
    if (!runs.is_whole)
        repeat(gathered.data, gathered.size, fill_of(array->stored), array->element_size);
    gather(array, &runs, values, gathered.data);
    int status = encode_elements(array, gathered.data, bytes, err);
    ncref_block_reset(&gathered);
    return status;
}

int ncref_encode_absent(const struct ncref_copy_array *array, const struct ncref_segment *segment,
                        struct ncref_block *bytes, struct ncref_error *err)
{
    size_t size = array->element_size;
    union ncref_value absent = segment->absent;
    if (swaps(array))
        ncref_swap_bytes(&absent, &absent, 1, size);
    const uint8_t *element = array->is_view ? fill_of(segment->node->array) : absent.bytes;
    if (element && is_all_fill(array, element, size))
        return NC_NOERR;
    struct ncref_block elements = {0};
    NCREF_TRY(ncref_block_resize(&elements, array->stored->chunk_elements * size, err));
    repeat(elements.data, elements.size, element, size);
    int status = encode_elements(array, elements.data, bytes, err);
    ncref_block_reset(&elements);
    return status;
}

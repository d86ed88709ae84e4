#include "write/source/block.h"

#include "write/source/strings.h"

#include <stdlib.h>

/* Lists what the block has of the object at `position`, unless that is written already. */
static void list_chunks(struct ncref_copy_block *block, const uint64_t *position)
{
    const struct ncref_output_array *output = block->array->output;
    struct ncref_region part = block->box;
    uint64_t object = ncref_grid_number(part.rank, output->object_grid, position);
    if (ncref_output_is_written(output, object))
        return;
    for (int axis = 0; axis < part.rank; axis++) {
        uint64_t first = position[axis] * output->object_chunks[axis];
        part.first[axis] = ncref_max(part.first[axis], first);
        part.end[axis] = ncref_min(part.end[axis], first + output->object_chunks[axis]);
    }
    uint64_t at[NCREF_MAX_RANK];
    for (bool more = ncref_region_start(&part, at); more; more = ncref_region_next(&part, NULL, at))
        block->chunks[block->chunk_count++] = (struct ncref_output_chunk){
            .number = ncref_grid_number(part.rank, output->stored->grid, at), .object = object};
}

/* The first or the last of the source's segments that the block touches. */
static const struct ncref_segment *end_segment(const struct ncref_copy_block *block, bool is_last)
{
    int axis = block->array->segment_axis;
    uint64_t position = is_last ? block->elements.end[axis] - 1 : block->elements.first[axis];
    return ncref_copy_segment_at(block->array, block->array->taken.first[axis] + position);
}

int ncref_copy_block_load(struct ncref_copy_block *block, struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    const struct ncref_output_array *output = array->output;
    block->chunks = calloc(ncref_region_size(&block->box), sizeof *block->chunks);
    if (!block->chunks)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_region objects;
    uint64_t at[NCREF_MAX_RANK];
    ncref_region_cells(&block->box, output->object_chunks, &objects);
    for (bool more = ncref_region_start(&objects, at); more;
         more = ncref_region_next(&objects, NULL, at))
        list_chunks(block, at);

    ncref_region_elements(&block->box, output->stored, &block->elements);
    block->passes = true;
    const struct ncref_segment *last = end_segment(block, true);
    for (const struct ncref_segment *each = end_segment(block, false); each <= last; each++)
        block->passes &= array->passes[each - array->segments];
    if (block->passes || block->chunk_count == 0 || output->is_text)
        return NC_NOERR;
    struct ncref_region in_source = ncref_region_moved(block->elements, array->taken.first);
    NCREF_TRY(ncref_block_resize(&block->values, ncref_region_size(&in_source) * output->value_size,
                                 err));
    return ncref_copy_read(block->reader, array, &in_source, block->values.data, err);
}

/* The number in a segment of one of the output's chunks. False if the segment does not hold it. */
static bool find_in_segment(const struct ncref_copy_array *array,
                            const struct ncref_segment *segment, uint64_t chunk, uint64_t *number)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_chunk_start(array->output->stored, chunk, at);
    for (int axis = 0; axis < array->taken.rank; axis++) {
        uint64_t start = ncref_copy_segment_start(array, segment, axis);
        uint64_t element = array->taken.first[axis] + at[axis];
        if (element < start || element - start >= segment->shape[axis])
            return false;
        at[axis] = (element - start) / segment->layout->chunk[axis];
    }
    *number = ncref_grid_number(array->taken.rank, segment->layout->grid, at);
    return true;
}

static int encode_absent(const struct ncref_copy_array *array, const struct ncref_segment *segment,
                         struct ncref_block *bytes, struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    if (array->takes_elements)
        return ncref_encode_constant(array->output, layout->has_fill ? layout->fill.data : NULL,
                                     bytes, err);
    union ncref_value absent;
    NCREF_TRY(ncref_segment_absent(array->var, segment, &absent, err));
    return ncref_encode_constant(array->output, &absent, bytes, err);
}

/* With room for each chunk of a wave. */
struct fetch {
    uint64_t *numbers;
    struct ncref_output_chunk **chunks;
    struct ncref_block *stored;
};

static int pass_segment(const struct ncref_copy_block *block, const struct ncref_segment *segment,
                        struct ncref_output_chunk *chunks, size_t count, const struct fetch *fetch,
                        struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (find_in_segment(array, segment, chunks[i].number, &fetch->numbers[found])) {
            fetch->stored[found] = (struct ncref_block){0};
            fetch->chunks[found++] = &chunks[i];
        }
    }
    int status =
        ncref_copy_fetch(block->reader, array, segment, fetch->numbers, found, fetch->stored, err);
    for (size_t i = 0; i < found; i++) {
        struct ncref_block *bytes = &fetch->chunks[i]->bytes;
        *bytes = fetch->stored[i];
        if (status == NC_NOERR && bytes->data)
            status = ncref_copy_blame_chunk(
                segment, fetch->numbers[i],
                ncref_pipeline_check(segment->layout->pipeline, bytes->data, &bytes->size, err),
                err);
        else if (status == NC_NOERR)
            status = encode_absent(array, segment, bytes, err);
    }
    return status;
}

static int pass_through(const struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                        size_t count, struct ncref_error *err)
{
    struct fetch fetch = {.numbers = calloc(count, sizeof *fetch.numbers),
                          .chunks = calloc(count, sizeof(struct ncref_output_chunk *)),
                          .stored = calloc(count, sizeof *fetch.stored)};
    int status = fetch.numbers && fetch.chunks && fetch.stored ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    const struct ncref_segment *last = end_segment(block, true);
    for (const struct ncref_segment *each = end_segment(block, false);
         each <= last && status == NC_NOERR; each++)
        status = pass_segment(block, each, chunks, count, &fetch, err);
    free(fetch.numbers);
    free(fetch.chunks);
    free(fetch.stored);
    return status;
}

int ncref_copy_block_encode(struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                            size_t *count, struct ncref_error *err)
{
    const struct ncref_output_array *output = block->array->output;
    if (block->passes)
        return pass_through(block, chunks, *count, err);
    if (output->is_text)
        NCREF_TRY(ncref_copy_strings_read(block, chunks, count, err));
    return ncref_encode_chunks(output, &block->elements, block->values.data, chunks, *count, err);
}

void ncref_copy_block_reset(struct ncref_copy_block *block)
{
    for (size_t i = 0; i < block->chunk_count; i++)
        ncref_block_reset(&block->chunks[i].bytes);
    free(block->chunks);
    if (block->array->output->is_text)
        ncref_copy_strings_free(block);
    ncref_block_reset(&block->values);
}

/* Gives the chunks of one block their bytes. */
#include "write/transfer/block.h"

#include <stdlib.h>

/* Lists what the block has of the object at `position`, unless that is written already. */
static void list_chunks(struct ncref_copy_block *block, const uint64_t *position)
{
    const struct ncref_output_array *output = block->array->output;
    uint64_t object = ncref_grid_number(block->box.rank, output->object_grid, position);
    if (ncref_output_is_written(output, object))
        return;
    struct ncref_region part = ncref_region_part(block->box, output->object_chunks, position, NULL);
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
    return ncref_copy_segment_at(block->array, block->array->slice.first[axis] + position);
}

/* Such a chunk would carry values from beyond the slice, which the user chose not to publish. */
static bool ends_inside_chunk(const struct ncref_copy_block *block)
{
    const struct ncref_copy_array *array = block->array;
    for (int axis = 0; axis < block->elements.rank; axis++) {
        uint64_t end = block->elements.end[axis];
        if (end % array->output->stored->chunk[axis] != 0 &&
            array->slice.first[axis] + end < array->source_shape[axis])
            return true;
    }
    return false;
}

int ncref_copy_block_load(struct ncref_copy_block *block, struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    const struct ncref_output_array *output = array->output;
    block->chunks = calloc(ncref_region_size(&block->box), sizeof *block->chunks);
    if (!block->chunks)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_region objects = ncref_region_cells(block->box, output->object_chunks);
    uint64_t at[NCREF_MAX_RANK];
    for (bool more = ncref_region_start(&objects, at); more;
         more = ncref_region_next(&objects, NULL, at))
        list_chunks(block, at);

    block->elements = ncref_output_elements(output, &block->box);
    block->passes_through = !ends_inside_chunk(block);
    const struct ncref_segment *last = end_segment(block, true);
    for (const struct ncref_segment *each = end_segment(block, false); each <= last; each++)
        block->passes_through &= array->passes_through[each - array->segments];
    if (block->passes_through || block->chunk_count == 0 || output->is_text)
        return NC_NOERR;
    struct ncref_region in_source = ncref_region_moved(block->elements, array->slice.first);
    NCREF_TRY(ncref_block_resize(&block->values, ncref_region_size(&in_source) * output->value_size,
                                 err));
    return ncref_copy_read(block->reader, array, &in_source, block->values.data, err);
}

int ncref_copy_block_encode(struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                            size_t *count, struct ncref_error *err)
{
    const struct ncref_output_array *output = block->array->output;
    if (!block->passes_through && output->is_text)
        return ncref_copy_strings(block, chunks, count, err);
    if (!block->passes_through)
        return ncref_encode_chunks(output, &block->elements, block->values.data, chunks, *count,
                                   err);
    const struct ncref_segment *last = end_segment(block, true);
    for (const struct ncref_segment *each = end_segment(block, false); each <= last; each++)
        NCREF_TRY(ncref_copy_stored(block, each, chunks, *count, err));
    return NC_NOERR;
}

void ncref_copy_block_reset(struct ncref_copy_block *block)
{
    for (size_t i = 0; i < block->chunk_count; i++)
        ncref_block_reset(&block->chunks[i].bytes);
    free(block->chunks);
    ncref_block_reset(&block->values);
}

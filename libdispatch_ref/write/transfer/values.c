/* Reads an array of the plan from the source: its values, or its chunks as they are stored. */
#include "write/transfer/block.h"

#include "base/parallel.h"
#include "base/strided.h"

#include <stdlib.h>

#define MOST_CHUNKS_AT_ONCE 256

/* The engine reads only variables. An array without one is the stand-in for a netCDF dimension that
 * some tools write, and has a chunk or none. */
static int fetch_without_engine(const struct ncref_dataset *source,
                                const struct ncref_chunk_index *index, uint64_t chunk,
                                struct ncref_block *stored, struct ncref_error *err)
{
    if (index->layout->sharding)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "array /%s is sharded and no netCDF variable, and cannot be copied; "
                          "choose the others with --vars",
                          index->name);
    struct ncref_ref ref = {0};
    struct ncref_request reply = {0};
    int status = ncref_index_locate(index, chunk, NULL, &ref, err);
    if (status == NC_NOERR)
        status = ncref_key_get((struct ncref_folder){source->location, source->settings},
                               ref.target, &reply, err);
    *stored = reply.body;
    ncref_ref_reset(&ref);
    return status;
}

/* Fetches chunks of one segment into zeroed blocks, which the caller resets also after a failure.
 * The block of an absent chunk stays zeroed. */
static int fetch_chunks(const struct ncref_copy_reader *reader,
                        const struct ncref_copy_array *array, const struct ncref_segment *segment,
                        const uint64_t *chunks, size_t count, struct ncref_block *stored,
                        struct ncref_error *err)
{
    if (array->var)
        return ncref_read_stored(reader->engine, array->var,
                                 &array->var->segments[segment - array->segments], chunks, count,
                                 stored, err);
    for (size_t i = 0; i < count; i++)
        NCREF_TRY(fetch_without_engine(reader->source, segment->index, chunks[i], &stored[i], err));
    return NC_NOERR;
}

/* Names the chunk in the message, if `status` is a failure. Returns `status`. */
static int name_chunk(const struct ncref_segment *segment, uint64_t chunk, int status,
                      struct ncref_error *err)
{
    if (status == NC_NOERR)
        return NC_NOERR;
    struct ncref_buf key = {0};
    ncref_chunk_key(segment->layout, chunk, &key);
    ncref_error_prefix(err, "array /%s of the source, chunk %s", segment->index->name,
                       key.failed ? "" : key.data);
    ncref_buf_reset(&key);
    return status;
}

/* The number in a segment of one of the output's chunks. False if the segment does not hold it. */
static bool find_in_segment(const struct ncref_copy_array *array,
                            const struct ncref_segment *segment, uint64_t chunk, uint64_t *number)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_chunk_start(array->output->stored, chunk, at);
    for (int axis = 0; axis < array->slice.rank; axis++) {
        uint64_t start = ncref_copy_segment_start(array, segment, axis);
        uint64_t element = array->slice.first[axis] + at[axis];
        if (element < start || element - start >= segment->shape[axis])
            return false;
        at[axis] = (element - start) / segment->layout->chunk[axis];
    }
    *number = ncref_grid_number(array->slice.rank, segment->layout->grid, at);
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

int ncref_copy_stored(const struct ncref_copy_block *block, const struct ncref_segment *segment,
                      struct ncref_output_chunk *chunks, size_t count, struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    uint64_t *numbers = calloc(count, sizeof *numbers);
    struct ncref_block *stored = calloc(count, sizeof *stored);
    int status = numbers && stored ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    size_t found = 0;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        found += find_in_segment(array, segment, chunks[i].number, &numbers[found]);
    if (status == NC_NOERR)
        status = fetch_chunks(block->reader, array, segment, numbers, found, stored, err);
    /* The chunks take the blocks over, also after a failure. */
    for (size_t i = 0, next = 0; next < found; i++) {
        uint64_t number = 0;
        if (!find_in_segment(array, segment, chunks[i].number, &number))
            continue;
        struct ncref_block *bytes = &chunks[i].bytes;
        *bytes = stored[next++];
        if (status == NC_NOERR && bytes->data)
            status = name_chunk(
                segment, number,
                ncref_pipeline_check(segment->layout->pipeline, bytes->data, &bytes->size, err),
                err);
        else if (status == NC_NOERR)
            status = encode_absent(array, segment, bytes, err);
    }
    free(numbers);
    free(stored);
    return status;
}

/* Some of the chunks that a box of elements touches. */
struct batch {
    const struct ncref_copy_array *array;
    const struct ncref_region *box;
    uint8_t *elements;
    uint64_t chunks[MOST_CHUNKS_AT_ONCE];
    struct ncref_block stored[MOST_CHUNKS_AT_ONCE];
};

/* Copies what a decoded chunk has of the box to its place. */
static void place_chunk(const struct batch *batch, const struct ncref_layout *layout,
                        uint64_t chunk, const uint8_t *decoded)
{
    const struct ncref_region *box = batch->box;
    size_t size = layout->dtype.size;
    uint64_t start[NCREF_MAX_RANK];
    uint64_t from_steps[NCREF_MAX_RANK] = {0};
    ncref_chunk_start(batch->array->whole.layout, chunk, start);
    uint64_t step = 1;
    for (int stored_axis = layout->rank; stored_axis-- > 0;) {
        int axis = layout->is_transposed ? layout->stored_axes[stored_axis] : stored_axis;
        from_steps[axis] = step;
        step *= layout->chunk[axis];
    }
    struct ncref_strided copy;
    ncref_strided_init(&copy, size, size);
    uint8_t *to = batch->elements;
    step = 1;
    for (int axis = layout->rank; axis-- > 0;) {
        uint64_t first = ncref_max(start[axis], box->first[axis]);
        uint64_t end = ncref_min(start[axis] + layout->chunk[axis], box->end[axis]);
        ncref_strided_add(&copy, end - first, (ptrdiff_t)step, (ptrdiff_t)from_steps[axis]);
        decoded += (first - start[axis]) * from_steps[axis] * size;
        to += (first - box->first[axis]) * step * size;
        step *= box->end[axis] - box->first[axis];
    }
    ncref_strided_copy(&copy, to, decoded);
}

static int decode_chunk(void *context, size_t i, struct ncref_error *err)
{
    const struct batch *batch = context;
    const struct ncref_segment *segment = &batch->array->whole;
    const struct ncref_layout *layout = segment->layout;
    const struct ncref_block *stored = &batch->stored[i];
    struct ncref_block decoded = {0};
    struct ncref_layout own = {0};
    int status = NC_NOERR;
    if (layout->rectilinear) {
        status = ncref_layout_for_chunk(layout, batch->chunks[i], &own, err);
        layout = &own;
    }
    if (status == NC_NOERR)
        status = ncref_block_resize(&decoded, layout->chunk_elements * layout->dtype.size, err);
    if (status == NC_NOERR && stored->data)
        status = ncref_pipeline_decode_into(layout->pipeline, stored->data, stored->size,
                                            decoded.data, err);
    else if (status == NC_NOERR)
        ncref_repeat(decoded.data, layout->chunk_elements,
                     layout->has_fill ? layout->fill.data : NULL, layout->dtype.size);
    if (status == NC_NOERR)
        place_chunk(batch, layout, batch->chunks[i], decoded.data);
    ncref_pipeline_free(own.pipeline);
    ncref_block_reset(&decoded);
    return name_chunk(segment, batch->chunks[i], status, err);
}

/* The engine would turn these elements into values of a netCDF type, so it only fetches them. */
static int read_elements(const struct ncref_copy_reader *reader, struct batch *batch,
                         struct ncref_error *err)
{
    const struct ncref_segment *segment = &batch->array->whole;
    const struct ncref_layout *layout = segment->layout;
    uint64_t fitting = reader->decoding_bytes / layout->chunk_elements / layout->dtype.size;
    size_t most = ncref_min(ncref_max(fitting, 1), MOST_CHUNKS_AT_ONCE);
    struct ncref_region chunks = ncref_chunks_touched(segment, *batch->box);
    uint64_t at[NCREF_MAX_RANK];
    int status = NC_NOERR;
    for (bool more = ncref_region_start(&chunks, at); more && status == NC_NOERR;) {
        size_t count = 0;
        for (; more && count < most; more = ncref_region_next(&chunks, NULL, at))
            batch->chunks[count++] = ncref_grid_number(chunks.rank, layout->grid, at);
        status =
            fetch_chunks(reader, batch->array, segment, batch->chunks, count, batch->stored, err);
        if (status == NC_NOERR)
            status = ncref_parallel_for_on_pool(count, decode_chunk, batch, err);
        for (size_t i = 0; i < count; i++)
            ncref_block_reset(&batch->stored[i]);
    }
    return status;
}

int ncref_copy_read(const struct ncref_copy_reader *reader, const struct ncref_copy_array *array,
                    const struct ncref_region *box, void *values, struct ncref_error *err)
{
    if (array->takes_elements && !array->output->is_text)
        return read_elements(reader,
                             &(struct batch){.array = array, .box = box, .elements = values}, err);
    size_t start[NCREF_MAX_RANK] = {0};
    size_t count[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < box->rank; axis++) {
        start[axis] = box->first[axis];
        count[axis] = box->end[axis] - box->first[axis];
    }
    return ncref_read(reader->engine, array->var, &(struct ncref_slab){start, count, NULL, NULL},
                      array->var->type, values, err);
}

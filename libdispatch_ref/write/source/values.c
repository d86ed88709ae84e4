#include "write/source/values.h"

#include "base/parallel.h"
#include "base/strided.h"
#include "write/output/keys.h"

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

int ncref_copy_fetch(const struct ncref_copy_reader *reader, const struct ncref_copy_array *array,
                     const struct ncref_segment *segment, const uint64_t *chunks, size_t count,
                     struct ncref_block *stored, struct ncref_error *err)
{
    if (array->var)
        return ncref_read_stored(reader->engine, array->var,
                                 &array->var->segments[segment - array->segments], chunks, count,
                                 stored, err);
    for (size_t i = 0; i < count; i++)
        NCREF_TRY(fetch_without_engine(reader->source, segment->index, chunks[i], &stored[i], err));
    return NC_NOERR;
}

int ncref_copy_blame_chunk(const struct ncref_segment *segment, uint64_t chunk, int status,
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

/* Some of the chunks that a box of elements touches. */
struct batch {
    const struct ncref_copy_array *array;
    const struct ncref_region *box;
    uint8_t *elements;
    uint64_t chunks[MOST_CHUNKS_AT_ONCE];
    struct ncref_block stored[MOST_CHUNKS_AT_ONCE];
};

/* Copies what a decoded chunk has of the box to its place. */
static void place_chunk(const struct batch *batch, uint64_t chunk, const uint8_t *decoded)
{
    const struct ncref_layout *layout = batch->array->whole.layout;
    const struct ncref_region *box = batch->box;
    size_t size = layout->dtype.size;
    uint64_t start[NCREF_MAX_RANK];
    uint64_t from_steps[NCREF_MAX_RANK] = {0};
    ncref_chunk_start(layout, chunk, start);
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
    int status = ncref_block_resize(&decoded, layout->chunk_elements * layout->dtype.size, err);
    if (status == NC_NOERR && stored->data)
        status = ncref_pipeline_decode_into(layout->pipeline, stored->data, stored->size,
                                            decoded.data, err);
    else if (status == NC_NOERR)
        ncref_repeat(decoded.data, layout->chunk_elements,
                     layout->has_fill ? layout->fill.data : NULL, layout->dtype.size);
    if (status == NC_NOERR)
        place_chunk(batch, batch->chunks[i], decoded.data);
    ncref_block_reset(&decoded);
    return ncref_copy_blame_chunk(segment, batch->chunks[i], status, err);
}

/* The engine would turn these elements into values of a netCDF type, so it only fetches them. */
static int read_elements(const struct ncref_copy_reader *reader, struct batch *batch,
                         struct ncref_error *err)
{
    const struct ncref_segment *segment = &batch->array->whole;
    const struct ncref_layout *layout = segment->layout;
    uint64_t fitting = reader->decoding_bytes / layout->chunk_elements / layout->dtype.size;
    size_t most = ncref_min(ncref_max(fitting, 1), MOST_CHUNKS_AT_ONCE);
    struct ncref_region chunks;
    uint64_t at[NCREF_MAX_RANK];
    ncref_region_cells(batch->box, layout->chunk, &chunks);
    int status = NC_NOERR;
    for (bool more = ncref_region_start(&chunks, at); more && status == NC_NOERR;) {
        size_t count = 0;
        for (; more && count < most; more = ncref_region_next(&chunks, NULL, at))
            batch->chunks[count++] = ncref_grid_number(chunks.rank, layout->grid, at);
        status = ncref_copy_fetch(reader, batch->array, segment, batch->chunks, count,
                                  batch->stored, err);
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
    if (array->takes_elements)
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

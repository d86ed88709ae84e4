#include "scan/storage.h"

#include "base/grid.h"
#include "model/coordinates.h"
#include "model/types.h"
#include "sources/kerchunk/memory_store.h"
#include "write/zarr/inline.h"

#include <stdlib.h>
#include <string.h>

/* The most that one variable's rewritten chunks may add to a set. */
#define MOST_REWRITTEN_BYTES NCREF_GIB
#define MOST_COORDINATE_CHUNK_BYTES (64 * NCREF_MIB)

void ncref_storage_init(struct ncref_storage *storage, const struct ncref_var *var)
{
    *storage = (struct ncref_storage){.var = var, .element_size = ncref_type_size(var->type)};
    for (int axis = 0; axis < var->rank; axis++) {
        storage->extent[axis] = var->shape[axis];
        storage->chunk[axis] = ncref_max(var->shape[axis], 1);
    }
}

void ncref_storage_reset(struct ncref_storage *storage)
{
    ncref_json_free(storage->dtype);
    ncref_json_free(storage->codecs);
    ncref_buf_reset(&storage->hole);
    ncref_buf_reset(&storage->tail);
    free(storage->chunks);
    *storage = (struct ncref_storage){0};
}

int ncref_storage_add(struct ncref_storage *storage, struct ncref_stored_chunk chunk,
                      struct ncref_error *err)
{
    if (!NCREF_RESERVE(storage->chunks, storage->chunk_capacity, storage->chunk_count + 1))
        return NCREF_FAIL_MEMORY(err);
    storage->chunks[storage->chunk_count++] = chunk;
    return NC_NOERR;
}

bool ncref_storage_is_short(const struct ncref_storage *storage)
{
    const struct ncref_var *var = storage->var;
    return memcmp(storage->extent, var->shape, (size_t)var->rank * sizeof *var->shape) != 0;
}

int ncref_storage_put_elements(const struct ncref_storage *storage, struct ncref_scan *scan,
                               const void *elements, size_t size, struct ncref_error *err)
{
    struct ncref_zarr_layout layout = {.big_endian = storage->big_endian, .dtype = storage->dtype};
    return ncref_export_elements(storage->var, layout, elements, size, scan->store, err);
}

/* A variable on its way into the store. */
struct placing {
    const struct ncref_storage *storage;
    struct ncref_scan *scan;
    struct ncref_documents documents;
    struct ncref_layout *array; /* as `documents` describe it */
    const struct ncref_node *node;
    struct ncref_block stored;
    struct ncref_block elements; /* of the chunk in hand */
    bool had_wrong_tail;         /* the file has other values past the variable's end */
    size_t rewritten_bytes;
};

static int decode_without(const struct placing *placing, uint32_t skipped, struct ncref_error *err)
{
    const struct ncref_layout *array = placing->array;
    struct ncref_pipeline *pipeline = NULL;
    int status = ncref_pipeline_new(&array->dtype, array->chunk_elements, &pipeline, err);
    for (size_t i = 0; status == NC_NOERR && i < ncref_pipeline_length(array->pipeline); i++)
        if (i >= 32 || (skipped >> i & 1) == 0)
            status = ncref_pipeline_add(pipeline, ncref_pipeline_name(array->pipeline, i),
                                        ncref_pipeline_parameters(array->pipeline, i), err);
    if (status == NC_NOERR)
        status = ncref_pipeline_decode_into(pipeline, placing->stored.data, placing->stored.size,
                                            placing->elements.data, err);
    ncref_pipeline_free(pipeline);
    return status;
}

static int decode(struct placing *placing, const struct ncref_stored_chunk *chunk,
                  struct ncref_error *err)
{
    struct ncref_block *stored = &placing->stored;
    NCREF_TRY(ncref_block_resize(stored, chunk->range.length, err));
    NCREF_TRY(ncref_input_read(placing->scan->input, chunk->range.offset, stored->size,
                               stored->data, err));
    if (chunk->skipped != 0)
        return decode_without(placing, chunk->skipped, err);
    return ncref_pipeline_decode_into(placing->array->pipeline, stored->data, stored->size,
                                      placing->elements.data, err);
}

/* Whether some of a chunk lies inside the variable but past what the file holds of it. */
static bool has_tail(const struct placing *placing, const uint64_t *start)
{
    const struct ncref_layout *array = placing->array;
    for (int axis = 0; axis < array->rank; axis++)
        if (placing->storage->extent[axis] <
            ncref_min(start[axis] + array->chunk[axis], array->shape[axis]))
            return true;
    return false;
}

/* False if all of it held that value already. */
static bool fill_tail(const struct placing *placing, const uint64_t *start)
{
    const struct ncref_storage *storage = placing->storage;
    int rank = placing->array->rank;
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint8_t *element = placing->elements.data;
    bool has_changed = false;
    do {
        bool is_past = false;
        for (int axis = 0; axis < rank; axis++)
            is_past |= start[axis] + index[axis] >= storage->extent[axis];
        has_changed |= is_past && memcmp(element, storage->tail.data, storage->element_size) != 0;
        if (is_past)
            memcpy(element, storage->tail.data, storage->element_size);
        element += storage->element_size;
    } while (ncref_index_next(index, storage->chunk, rank));
    return has_changed;
}

/* Puts into `elements` what a chunk reads as. `chunk` is null if the file has none. */
static int load(struct placing *placing, const struct ncref_stored_chunk *chunk,
                const uint64_t *start, struct ncref_error *err)
{
    uint64_t count = placing->array->chunk_elements;
    NCREF_TRY(ncref_block_resize(&placing->elements, count * placing->storage->element_size, err));
    if (chunk != NULL)
        NCREF_TRY(decode(placing, chunk, err));
    else
        ncref_repeat(placing->elements.data, count, placing->storage->hole.data,
                     placing->storage->element_size);
    placing->had_wrong_tail = has_tail(placing, start) && fill_tail(placing, start);
    return NC_NOERR;
}

/* Copies the chunk in hand to its place among all the variable's elements. */
static void scatter(const struct placing *placing, const uint64_t *start, uint8_t *all)
{
    const struct ncref_layout *array = placing->array;
    size_t size = placing->storage->element_size;
    uint64_t count[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        count[axis] = ncref_min(array->chunk[axis], array->shape[axis] - start[axis]);
    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, array->rank, count, array->shape, array->chunk);
    all += ncref_grid_number(array->rank, array->shape, start) * size;
    ncref_strided_copy(&copy, all, placing->elements.data);
}

/* The file's chunk `number` or null, for numbers that ascend. *position starts at 0. */
static const struct ncref_stored_chunk *next_chunk(const struct ncref_storage *storage,
                                                   uint64_t number, size_t *position)
{
    if (*position == storage->chunk_count || storage->chunks[*position].number != number)
        return NULL;
    return &storage->chunks[(*position)++];
}

/* A record coordinate is strewn over its whole file, so its pieces are asked for in batches. */
static int prefetch_from(const struct placing *placing, size_t position, struct ncref_error *err)
{
    enum { BATCH = 1024 };
    const struct ncref_storage *storage = placing->storage;
    if (position % BATCH != 0 || storage->chunk_count < 2)
        return NC_NOERR;
    struct ncref_range ranges[BATCH];
    size_t count = ncref_min(BATCH, storage->chunk_count - position);
    for (size_t i = 0; i < count; i++)
        ranges[i] = storage->chunks[position + i].range;
    return ncref_input_prefetch(placing->scan->input, ranges, count, err);
}

static int gather(struct placing *placing, struct ncref_block *all, struct ncref_error *err)
{
    const struct ncref_layout *array = placing->array;
    size_t size = ncref_volume(array->rank, array->shape, placing->storage->element_size);
    NCREF_TRY(ncref_block_resize(all, size, err));
    size_t position = 0;
    for (uint64_t number = 0; number < array->chunk_count; number++) {
        const struct ncref_stored_chunk *chunk = next_chunk(placing->storage, number, &position);
        if (chunk != NULL)
            NCREF_TRY(prefetch_from(placing, position - 1, err));
        uint64_t start[NCREF_MAX_RANK] = {0};
        ncref_chunk_start(array, number, start);
        NCREF_TRY(load(placing, chunk, start, err));
        scatter(placing, start, all->data);
    }
    return NC_NOERR;
}

static int put_coordinate(struct placing *placing, struct ncref_error *err)
{
    struct ncref_block all = {0};
    int status = gather(placing, &all, err);
    if (status == NC_NOERR)
        status =
            ncref_storage_put_elements(placing->storage, placing->scan, all.data, all.size, err);
    ncref_block_reset(&all);
    return status;
}

static bool holes_differ_from_tail(const struct ncref_storage *storage)
{
    return memcmp(storage->hole.data, storage->tail.data, storage->element_size) != 0;
}

static int put_chunk(struct placing *placing, uint64_t number,
                     const struct ncref_stored_chunk *chunk, struct ncref_error *err)
{
    const struct ncref_storage *storage = placing->storage;
    struct ncref_scan *scan = placing->scan;
    uint64_t start[NCREF_MAX_RANK] = {0};
    ncref_chunk_start(placing->array, number, start);
    /* A writer of whole chunks pads them as it likes, so only a look tells what a tail holds. */
    bool skips_filters = chunk != NULL && chunk->skipped != 0;
    bool has_doubtful_tail =
        has_tail(placing, start) && (chunk != NULL || holes_differ_from_tail(storage));
    bool stays = scan->options->only_locate || !(skips_filters || has_doubtful_tail);
    if (!stays) {
        NCREF_TRY(load(placing, chunk, start, err));
        stays = !skips_filters && !placing->had_wrong_tail;
    }
    if (stays && chunk == NULL)
        return NC_NOERR;
    if (stays) {
        struct ncref_ref ref = {.kind = NCREF_REF_RANGE,
                                .target = scan->input->location,
                                .offset = chunk->range.offset,
                                .length = chunk->range.length};
        return ncref_memory_store_put(scan->store, placing->node, number, &ref, err);
    }
    if (placing->rewritten_bytes > MOST_REWRITTEN_BYTES)
        return NCREF_FAIL(err, NCREF_EUNFIT, "over 1 GiB of its chunks would have to be inlined");
    return ncref_export_chunk(scan->store, placing->node, number, placing->elements.data,
                              placing->elements.size, &placing->rewritten_bytes, err);
}

static int put_chunks(struct placing *placing, struct ncref_error *err)
{
    const struct ncref_storage *storage = placing->storage;
    const struct ncref_layout *array = placing->array;
    NCREF_TRY(
        ncref_documents_store(&placing->documents, placing->scan->store, &placing->node, err));
    if (ncref_storage_is_short(storage) && holes_differ_from_tail(storage)) {
        size_t position = 0;
        for (uint64_t number = 0; number < array->chunk_count; number++)
            NCREF_TRY(put_chunk(placing, number, next_chunk(storage, number, &position), err));
        return NC_NOERR;
    }
    for (size_t i = 0; i < storage->chunk_count; i++)
        NCREF_TRY(put_chunk(placing, storage->chunks[i].number, &storage->chunks[i], err));
    return NC_NOERR;
}

static uint64_t grid_size(const struct ncref_storage *storage)
{
    uint64_t count = 1;
    for (int axis = 0; axis < storage->var->rank; axis++)
        count *= ncref_ceil_div(storage->var->shape[axis], storage->chunk[axis]);
    return count;
}

static int place(struct placing *placing, struct ncref_error *err)
{
    const struct ncref_storage *storage = placing->storage;
    struct ncref_zarr_layout layout = {
        .zarr_format = 2,
        .chunk = storage->chunk,
        .big_endian = storage->big_endian,
        .dtype = storage->dtype,
        .codecs = storage->codecs,
        .absent = storage->chunk_count < grid_size(storage) ? &storage->absent : NULL,
    };
    NCREF_TRY(ncref_export_var(storage->var, &layout, &placing->documents, err));
    NCREF_TRY(ncref_array_parse(placing->documents.metadata, &placing->array, err));
    const struct ncref_layout *array = placing->array;
    if (array->unreadable != NULL)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "%s", array->unreadable->text);
    if (ncref_coordinates_have(&placing->scan->coordinates, storage->var) &&
        array->chunk_elements <= MOST_COORDINATE_CHUNK_BYTES / storage->element_size)
        return put_coordinate(placing, err);
    return put_chunks(placing, err);
}

int ncref_storage_put(const struct ncref_storage *storage, struct ncref_scan *scan,
                      struct ncref_error *err)
{
    struct placing placing = {.storage = storage, .scan = scan};
    int status = place(&placing, err);
    ncref_documents_reset(&placing.documents);
    ncref_layout_free(placing.array);
    ncref_block_reset(&placing.stored);
    ncref_block_reset(&placing.elements);
    return status;
}

#include "sources/scan/storage.h"

#include "base/strided.h"
#include "model/build.h"
#include "model/coordinates.h"

#include <stdlib.h>
#include <string.h>

/* The most that one variable's rewritten chunks may add to a set. */
#define MOST_REWRITTEN_BYTES NCREF_GIB
#define MOST_COORDINATE_CHUNK_BYTES (64 * NCREF_MIB)

void ncref_storage_init(struct ncref_storage *storage, struct ncref_var *var)
{
    *storage = (struct ncref_storage){.var = var, .dtype = ncref_dtype_of(var->type, false)};
    for (int axis = 0; axis < var->rank; axis++) {
        storage->extent[axis] = var->shape[axis];
        storage->chunk[axis] = ncref_max(var->shape[axis], 1);
    }
}

void ncref_storage_reset(struct ncref_storage *storage)
{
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

/* A chunk that the set holds itself. */
struct rewritten {
    uint64_t number;
    struct ncref_block encoded;
};

/* A variable on its way into the data set. */
struct placing {
    const struct ncref_storage *storage;
    struct ncref_scan *scan;
    struct ncref_layout *layout;
    struct ncref_block stored;
    struct ncref_block elements; /* of the chunk in hand */
    bool had_wrong_tail;         /* the file has other values past the variable's end */

    struct rewritten *rewritten;
    size_t rewritten_count, rewritten_capacity;
    size_t rewritten_bytes;
};

static int decode_without(const struct placing *placing, uint32_t skipped, struct ncref_error *err)
{
    const struct ncref_layout *layout = placing->layout;
    struct ncref_pipeline *pipeline = NULL;
    int status = ncref_pipeline_new(&layout->dtype, layout->chunk_elements, &pipeline, err);
    for (size_t i = 0; status == NC_NOERR && i < ncref_pipeline_length(layout->pipeline); i++)
        if (i >= 32 || (skipped >> i & 1) == 0)
            status = ncref_pipeline_add(pipeline, ncref_pipeline_name(layout->pipeline, i),
                                        ncref_pipeline_parameters(layout->pipeline, i), err);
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
    return ncref_pipeline_decode_into(placing->layout->pipeline, stored->data, stored->size,
                                      placing->elements.data, err);
}

/* Whether some of a chunk lies inside the variable but past what the file holds of it. */
static bool has_tail(const struct placing *placing, const uint64_t *start)
{
    const struct ncref_layout *layout = placing->layout;
    for (int axis = 0; axis < layout->rank; axis++)
        if (placing->storage->extent[axis] <
            ncref_min(start[axis] + layout->chunk[axis], layout->shape[axis]))
            return true;
    return false;
}

/* False if all of it held that value already. */
static bool fill_tail(const struct placing *placing, const uint64_t *start)
{
    const struct ncref_storage *storage = placing->storage;
    int rank = placing->layout->rank;
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint8_t *element = placing->elements.data;
    bool has_changed = false;
    do {
        bool is_past = false;
        for (int axis = 0; axis < rank; axis++)
            is_past |= start[axis] + index[axis] >= storage->extent[axis];
        has_changed |= is_past && memcmp(element, storage->tail.data, storage->dtype.size) != 0;
        if (is_past)
            memcpy(element, storage->tail.data, storage->dtype.size);
        element += storage->dtype.size;
    } while (ncref_index_next(index, storage->chunk, rank));
    return has_changed;
}

/* Puts into `elements` what a chunk reads as. `chunk` is null if the file has none. */
static int load(struct placing *placing, const struct ncref_stored_chunk *chunk,
                const uint64_t *start, struct ncref_error *err)
{
    uint64_t count = placing->layout->chunk_elements;
    NCREF_TRY(ncref_block_resize(&placing->elements, count * placing->storage->dtype.size, err));
    if (chunk != NULL)
        NCREF_TRY(decode(placing, chunk, err));
    else
        ncref_repeat(placing->elements.data, count, placing->storage->hole.data,
                     placing->storage->dtype.size);
    placing->had_wrong_tail = has_tail(placing, start) && fill_tail(placing, start);
    return NC_NOERR;
}

/* Copies the chunk in hand to its place among all the variable's elements. */
static void scatter(const struct placing *placing, const uint64_t *start, uint8_t *all)
{
    const struct ncref_layout *layout = placing->layout;
    size_t size = placing->storage->dtype.size;
    uint64_t count[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < layout->rank; axis++)
        count[axis] = ncref_min(layout->chunk[axis], layout->shape[axis] - start[axis]);
    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, layout->rank, count, layout->shape, layout->chunk);
    all += ncref_grid_number(layout->rank, layout->shape, start) * size;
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

/* A coordinate may be strewn over its whole file, so its pieces are asked for in batches. */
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
    const struct ncref_layout *layout = placing->layout;
    size_t size = ncref_volume(layout->rank, layout->shape, placing->storage->dtype.size);
    NCREF_TRY(ncref_block_resize(all, size, err));
    size_t position = 0;
    for (uint64_t number = 0; number < layout->chunk_count; number++) {
        const struct ncref_stored_chunk *chunk = next_chunk(placing->storage, number, &position);
        if (chunk != NULL)
            NCREF_TRY(prefetch_from(placing, position - 1, err));
        uint64_t start[NCREF_MAX_RANK] = {0};
        ncref_chunk_start(layout, number, start);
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
        status = ncref_var_put_elements(placing->scan->dataset, placing->storage->var,
                                        placing->storage->dtype, all.data, all.size, err);
    ncref_block_reset(&all);
    return status;
}

static bool holes_differ_from_tail(const struct ncref_storage *storage)
{
    return memcmp(storage->hole.data, storage->tail.data, storage->dtype.size) != 0;
}

/* A chunk is rewritten if it skipped a filter, or has wrong values past the end of the variable. */
static int rewrite_if_needed(struct placing *placing, uint64_t number,
                             const struct ncref_stored_chunk *chunk, struct ncref_error *err)
{
    uint64_t start[NCREF_MAX_RANK] = {0};
    ncref_chunk_start(placing->layout, number, start);
    /* A writer of whole chunks pads them as it likes, so only a look tells what a tail holds. */
    bool skips_filters = chunk != NULL && chunk->skipped != 0;
    bool has_doubtful_tail =
        has_tail(placing, start) && (chunk != NULL || holes_differ_from_tail(placing->storage));
    if (!skips_filters && !has_doubtful_tail)
        return NC_NOERR;
    NCREF_TRY(load(placing, chunk, start, err));
    if (!skips_filters && !placing->had_wrong_tail)
        return NC_NOERR;

    if (placing->rewritten_bytes > MOST_REWRITTEN_BYTES)
        return NCREF_FAIL(err, NCREF_EUNFIT, "over 1 GiB of its chunks would have to be inlined");
    if (!NCREF_RESERVE(placing->rewritten, placing->rewritten_capacity,
                       placing->rewritten_count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct rewritten *added = &placing->rewritten[placing->rewritten_count++];
    *added = (struct rewritten){.number = number};
    NCREF_TRY(ncref_pipeline_encode(placing->layout->pipeline, placing->elements.data,
                                    placing->elements.size, &added->encoded, err));
    placing->rewritten_bytes += added->encoded.size;
    return NC_NOERR;
}

static int rewrite_chunks(struct placing *placing, struct ncref_error *err)
{
    const struct ncref_storage *storage = placing->storage;
    if (ncref_storage_is_short(storage) && holes_differ_from_tail(storage)) {
        size_t position = 0;
        for (uint64_t number = 0; number < placing->layout->chunk_count; number++)
            NCREF_TRY(
                rewrite_if_needed(placing, number, next_chunk(storage, number, &position), err));
        return NC_NOERR;
    }
    for (size_t i = 0; i < storage->chunk_count; i++)
        NCREF_TRY(rewrite_if_needed(placing, storage->chunks[i].number, &storage->chunks[i], err));
    return NC_NOERR;
}

static int put_references(struct placing *placing, struct ncref_error *err)
{
    const struct ncref_storage *storage = placing->storage;
    struct ncref_layout *layout = placing->layout;
    struct ncref_placement placement = {
        .absent = storage->chunk_count < layout->chunk_count ? &storage->absent : NULL};
    struct ncref_chunk_index *index = NULL;
    placing->layout = NULL;
    NCREF_TRY(
        ncref_var_add_array(placing->scan->dataset, storage->var, layout, &placement, &index, err));
    for (size_t i = 0; i < storage->chunk_count; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_RANGE,
                                .target = placing->scan->input->location,
                                .offset = storage->chunks[i].range.offset,
                                .length = storage->chunks[i].range.length};
        NCREF_TRY(ncref_index_put(index, storage->chunks[i].number, &ref, err));
    }
    for (size_t i = 0; i < placing->rewritten_count; i++) {
        struct rewritten *chunk = &placing->rewritten[i];
        struct ncref_ref ref = {
            .kind = NCREF_REF_INLINE, .bytes = chunk->encoded.data, .length = chunk->encoded.size};
        NCREF_TRY(ncref_index_put(index, chunk->number, &ref, err));
        ncref_block_reset(&chunk->encoded);
    }
    return NC_NOERR;
}

static int place(struct placing *placing, struct ncref_error *err)
{
    const struct ncref_storage *storage = placing->storage;
    struct ncref_layout_spec spec = {.rank = storage->var->rank,
                                     .shape = storage->var->shape,
                                     .chunk = storage->chunk,
                                     .dtype = storage->dtype,
                                     .codecs = storage->codecs};
    NCREF_TRY(ncref_layout_new(&spec, &placing->layout, err));
    const struct ncref_layout *layout = placing->layout;
    if (layout->unreadable != NULL)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "%s", layout->unreadable->text);
    if (ncref_coordinates_have(&placing->scan->coordinates, storage->var) &&
        layout->chunk_elements <= MOST_COORDINATE_CHUNK_BYTES / layout->dtype.size)
        return put_coordinate(placing, err);
    if (!placing->scan->options->only_locate)
        NCREF_TRY(rewrite_chunks(placing, err));
    return put_references(placing, err);
}

int ncref_storage_put(const struct ncref_storage *storage, struct ncref_scan *scan,
                      struct ncref_error *err)
{
    struct placing placing = {.storage = storage, .scan = scan};
    int status = place(&placing, err);
    ncref_layout_free(placing.layout);
    ncref_block_reset(&placing.stored);
    ncref_block_reset(&placing.elements);
    for (size_t i = 0; i < placing.rewritten_count; i++)
        ncref_block_reset(&placing.rewritten[i].encoded);
    free(placing.rewritten);
    return status;
}

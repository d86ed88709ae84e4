#include "sources/scan/file_var.h"

#include "base/strided.h"
#include "model/build.h"
#include "model/coordinates.h"

#include <stdlib.h>
#include <string.h>

/* The most that one variable's rewritten chunks may add to a set. */
#define MOST_REWRITTEN_BYTES NCREF_GIB
#define MOST_COORDINATE_CHUNK_BYTES (64 * NCREF_MIB)

void ncref_file_var_init(struct ncref_file_var *storage, struct ncref_var *var)
{
    *storage = (struct ncref_file_var){.var = var, .dtype = ncref_dtype_of(var->type, false)};
    for (int axis = 0; axis < var->rank; axis++) {
        storage->extent[axis] = var->shape[axis];
        storage->chunk[axis] = ncref_max(var->shape[axis], 1);
    }
}

void ncref_file_var_reset(struct ncref_file_var *storage)
{
    ncref_json_free(storage->codecs);
    ncref_buf_reset(&storage->hole);
    ncref_buf_reset(&storage->tail);
    free(storage->chunks);
    *storage = (struct ncref_file_var){0};
}

int ncref_file_var_add(struct ncref_file_var *storage, struct ncref_file_chunk chunk,
                       struct ncref_error *err)
{
    if (!NCREF_RESERVE(storage->chunks, storage->chunk_capacity, storage->chunk_count + 1))
        return NCREF_FAIL_MEMORY(err);
    storage->chunks[storage->chunk_count++] = chunk;
    return NC_NOERR;
}

bool ncref_file_var_is_short(const struct ncref_file_var *storage)
{
    const struct ncref_var *var = storage->var;
    return memcmp(storage->extent, var->shape, (size_t)var->rank * sizeof *var->shape) != 0;
}

/* A chunk that the set holds itself. */
struct rewritten {
    uint64_t number;
    struct ncref_block encoded;
};

/* Puts one variable into the data set. */
struct builder {
    const struct ncref_file_var *storage;
    struct ncref_scan *scan;
    struct ncref_layout *layout;
    struct ncref_block stored;
    struct ncref_block elements; /* of the chunk in hand */
    struct ncref_block all;      /* the elements of a coordinate */
    bool had_wrong_tail;         /* the file has other values past the variable's end */

    struct rewritten *rewritten;
    size_t rewritten_count, rewritten_capacity;
    size_t rewritten_bytes;
};

/* A chunk that skipped some of the codecs needs a pipeline of its own. */
int ncref_chunk_decode(const struct ncref_layout *layout, uint32_t skipped, const uint8_t *bytes,
                       size_t size, struct ncref_block *elements, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(elements, layout->chunk_elements * layout->dtype.size, err));
    struct ncref_pipeline *own = NULL;
    if (skipped != 0)
        NCREF_TRY(ncref_pipeline_new(&layout->dtype, layout->chunk_elements, &own, err));
    int status = NC_NOERR;
    for (size_t i = 0; own && status == NC_NOERR && i < ncref_pipeline_length(layout->pipeline);
         i++)
        if (i >= 32 || (skipped >> i & 1) == 0)
            status = ncref_pipeline_add(own, ncref_pipeline_name(layout->pipeline, i),
                                        ncref_pipeline_parameters(layout->pipeline, i), err);
    if (status == NC_NOERR)
        status = ncref_pipeline_decode_into(own ? own : layout->pipeline, bytes, size,
                                            elements->data, err);
    ncref_pipeline_free(own);
    return status;
}

static int decode(struct builder *builder, const struct ncref_file_chunk *chunk,
                  struct ncref_error *err)
{
    struct ncref_block *stored = &builder->stored;
    NCREF_TRY(ncref_block_resize(stored, chunk->range.length, err));
    NCREF_TRY(ncref_input_read(builder->scan->input, chunk->range.offset, stored->size,
                               stored->data, err));
    return ncref_chunk_decode(builder->layout, chunk->skipped, stored->data, stored->size,
                              &builder->elements, err);
}

/* Whether some of a chunk lies inside the variable but past what the file holds of it. */
static bool has_tail(const struct builder *builder, const uint64_t *start)
{
    const struct ncref_layout *layout = builder->layout;
    for (int axis = 0; axis < layout->rank; axis++)
        if (builder->storage->extent[axis] <
            ncref_min(start[axis] + layout->chunk[axis], layout->shape[axis]))
            return true;
    return false;
}

/* False if all of it held that value already. */
static bool fill_tail(const struct builder *builder, const uint64_t *start)
{
    const struct ncref_file_var *storage = builder->storage;
    int rank = builder->layout->rank;
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint8_t *element = builder->elements.data;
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
static int load(struct builder *builder, const struct ncref_file_chunk *chunk,
                const uint64_t *start, struct ncref_error *err)
{
    uint64_t count = builder->layout->chunk_elements;
    NCREF_TRY(ncref_block_resize(&builder->elements, count * builder->storage->dtype.size, err));
    if (chunk != NULL)
        NCREF_TRY(decode(builder, chunk, err));
    else
        ncref_repeat(builder->elements.data, count, builder->storage->hole.data,
                     builder->storage->dtype.size);
    builder->had_wrong_tail = has_tail(builder, start) && fill_tail(builder, start);
    return NC_NOERR;
}

/* Copies the chunk in hand to its place among all the variable's elements. */
static void scatter(const struct builder *builder, const uint64_t *start, uint8_t *all)
{
    const struct ncref_layout *layout = builder->layout;
    size_t size = builder->storage->dtype.size;
    uint64_t count[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < layout->rank; axis++)
        count[axis] = ncref_min(layout->chunk[axis], layout->shape[axis] - start[axis]);
    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, layout->rank, count, layout->shape, layout->chunk);
    all += ncref_grid_number(layout->rank, layout->shape, start) * size;
    ncref_strided_copy(&copy, all, builder->elements.data);
}

/* The file's chunk `number` or null, for numbers that ascend. *position starts at 0. */
static const struct ncref_file_chunk *next_chunk(const struct ncref_file_var *storage,
                                                 uint64_t number, size_t *position)
{
    if (*position == storage->chunk_count || storage->chunks[*position].number != number)
        return NULL;
    return &storage->chunks[(*position)++];
}

/* A coordinate may be strewn over its whole file, so its pieces are asked for in batches. */
static int prefetch_from(const struct builder *builder, size_t position, struct ncref_error *err)
{
    enum { BATCH = 1024 };
    const struct ncref_file_var *storage = builder->storage;
    if (position % BATCH != 0 || storage->chunk_count < 2)
        return NC_NOERR;
    struct ncref_range ranges[BATCH];
    size_t count = ncref_min(BATCH, storage->chunk_count - position);
    for (size_t i = 0; i < count; i++)
        ranges[i] = storage->chunks[position + i].range;
    return ncref_input_prefetch(builder->scan->input, ranges, count, err);
}

/* Inlines all its values as one chunk. */
static int put_coordinate(struct builder *builder, struct ncref_error *err)
{
    struct ncref_block *all = &builder->all;
    const struct ncref_layout *layout = builder->layout;
    size_t size = ncref_volume(layout->rank, layout->shape, builder->storage->dtype.size);
    NCREF_TRY(ncref_block_resize(all, size, err));
    size_t position = 0;
    for (uint64_t number = 0; number < layout->chunk_count; number++) {
        const struct ncref_file_chunk *chunk = next_chunk(builder->storage, number, &position);
        if (chunk != NULL)
            NCREF_TRY(prefetch_from(builder, position - 1, err));
        uint64_t start[NCREF_MAX_RANK] = {0};
        ncref_chunk_start(layout, number, start);
        NCREF_TRY(load(builder, chunk, start, err));
        scatter(builder, start, all->data);
    }
    return ncref_var_put_elements(builder->scan->dataset, builder->storage->var,
                                  builder->storage->dtype, all->data, all->size, err);
}

/* A chunk is rewritten if it skipped a filter, or has wrong values past the end of the variable. */
static int rewrite_if_needed(struct builder *builder, uint64_t number,
                             const struct ncref_file_chunk *chunk, struct ncref_error *err)
{
    uint64_t start[NCREF_MAX_RANK] = {0};
    ncref_chunk_start(builder->layout, number, start);
    /* A writer of whole chunks pads them as it likes, so only a look tells what a tail holds. */
    bool skips_filters = chunk != NULL && chunk->skipped != 0;
    if (!skips_filters && !has_tail(builder, start))
        return NC_NOERR;
    NCREF_TRY(load(builder, chunk, start, err));
    if (!skips_filters && !builder->had_wrong_tail)
        return NC_NOERR;

    if (builder->rewritten_bytes > MOST_REWRITTEN_BYTES)
        return NCREF_FAIL(err, NCREF_EUNFIT, "over 1 GiB of its chunks would have to be inlined");
    if (!NCREF_RESERVE(builder->rewritten, builder->rewritten_capacity,
                       builder->rewritten_count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct rewritten *added = &builder->rewritten[builder->rewritten_count++];
    *added = (struct rewritten){.number = number};
    NCREF_TRY(ncref_pipeline_encode(builder->layout->pipeline, builder->elements.data,
                                    builder->elements.size, &added->encoded, err));
    builder->rewritten_bytes += added->encoded.size;
    return NC_NOERR;
}

/* Chunks that the file lacks count only where they would read as something other than the tail. */
static int rewrite_chunks(struct builder *builder, struct ncref_error *err)
{
    const struct ncref_file_var *storage = builder->storage;
    bool with_holes = ncref_file_var_is_short(storage) &&
                      memcmp(storage->hole.data, storage->tail.data, storage->dtype.size) != 0;
    uint64_t count = with_holes ? builder->layout->chunk_count : storage->chunk_count;
    size_t position = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t number = with_holes ? i : storage->chunks[i].number;
        NCREF_TRY(rewrite_if_needed(builder, number, next_chunk(storage, number, &position), err));
    }
    return NC_NOERR;
}

static int put_references(struct builder *builder, struct ncref_error *err)
{
    const struct ncref_file_var *storage = builder->storage;
    struct ncref_layout *layout = builder->layout;
    struct ncref_placement placement = {
        .absent = storage->chunk_count < layout->chunk_count ? &storage->absent : NULL};
    struct ncref_chunk_index *index = NULL;
    builder->layout = NULL;
    NCREF_TRY(
        ncref_var_add_array(builder->scan->dataset, storage->var, layout, &placement, &index, err));
    for (size_t i = 0; i < storage->chunk_count; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_RANGE,
                                .target = builder->scan->input->location,
                                .offset = storage->chunks[i].range.offset,
                                .length = storage->chunks[i].range.length};
        NCREF_TRY(ncref_index_put(index, storage->chunks[i].number, &ref, err));
    }
    for (size_t i = 0; i < builder->rewritten_count; i++) {
        struct rewritten *chunk = &builder->rewritten[i];
        struct ncref_ref ref = {
            .kind = NCREF_REF_INLINE, .bytes = chunk->encoded.data, .length = chunk->encoded.size};
        NCREF_TRY(ncref_index_put(index, chunk->number, &ref, err));
        ncref_block_reset(&chunk->encoded);
    }
    return NC_NOERR;
}

int ncref_file_var_layout(const struct ncref_file_var *storage, struct ncref_layout **layout,
                          struct ncref_error *err)
{
    struct ncref_layout_spec spec = {.rank = storage->var->rank,
                                     .shape = storage->var->shape,
                                     .chunk = storage->chunk,
                                     .dtype = storage->dtype,
                                     .codecs = storage->codecs};
    NCREF_TRY(ncref_layout_new(&spec, layout, err));
    if ((*layout)->unreadable == NULL)
        return NC_NOERR;
    ncref_error_set(err, NCREF_EUNKNOWN, "%s", (*layout)->unreadable->text);
    ncref_layout_free(*layout);
    *layout = NULL;
    return NCREF_EUNKNOWN;
}

static int place(struct builder *builder, struct ncref_error *err)
{
    const struct ncref_file_var *storage = builder->storage;
    NCREF_TRY(ncref_file_var_layout(storage, &builder->layout, err));
    const struct ncref_layout *layout = builder->layout;
    if (ncref_coordinates_have(&builder->scan->coordinates, storage->var) &&
        layout->chunk_elements <= MOST_COORDINATE_CHUNK_BYTES / layout->dtype.size)
        return put_coordinate(builder, err);
    if (!builder->scan->options->only_locate)
        NCREF_TRY(rewrite_chunks(builder, err));
    return put_references(builder, err);
}

int ncref_file_var_put(const struct ncref_file_var *storage, struct ncref_scan *scan,
                       struct ncref_error *err)
{
    struct builder builder = {.storage = storage, .scan = scan};
    int status = place(&builder, err);
    ncref_layout_free(builder.layout);
    ncref_block_reset(&builder.stored);
    ncref_block_reset(&builder.elements);
    ncref_block_reset(&builder.all);
    for (size_t i = 0; i < builder.rewritten_count; i++)
        ncref_block_reset(&builder.rewritten[i].encoded);
    free(builder.rewritten);
    return status;
}

#include "copy/write/block.h"

#include "base/pool.h"
#include "copy/write/encode.h"
#include "copy/write/failure.h"
#include "copy/write/strings.h"
#include "io/countdown.h"

#include <stdlib.h>

#define MOST_HELPERS 256

static void list_object(struct ncref_copy_block *block, const uint64_t *object, size_t number)
{
    const struct ncref_copy_array *array = block->array;
    struct ncref_region part = block->chunks;
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t first = object[axis] * array->object_chunks[axis];
        part.first[axis] = ncref_max(part.first[axis], first);
        part.end[axis] = ncref_min(part.end[axis], first + array->object_chunks[axis]);
    }
    uint64_t at[NCREF_MAX_RANK];
    for (bool more = ncref_region_start(&part, at); more; more = ncref_region_next(&part, NULL, at))
        block->pieces[block->piece_count++] = (struct ncref_piece){
            .chunk = ncref_grid_number(array->rank, array->stored->grid, at), .object = number};
}

static int list_pieces(struct ncref_copy_block *block, const struct ncref_region *objects,
                       struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    block->pieces = calloc(ncref_region_size(&block->chunks), sizeof *block->pieces);
    if (!block->pieces)
        return NCREF_FAIL_MEMORY(err);
    uint64_t at[NCREF_MAX_RANK];
    size_t number = 0;
    for (bool more = ncref_region_start(objects, at); more;
         more = ncref_region_next(objects, NULL, at), number++)
        if (!ncref_copy_is_done(array, ncref_grid_number(array->rank, array->object_grid, at)))
            list_object(block, at, number);
    return NC_NOERR;
}

/* The first and the last of the source's segments that the block touches. */
static const struct ncref_segment *end_segment(const struct ncref_copy_block *block, bool is_last)
{
    const struct ncref_copy_array *array = block->array;
    int axis = array->var->segment_axis;
    if (array->rank == 0)
        return array->var->segments;
    uint64_t position = is_last ? block->elements.end[axis] - 1 : block->elements.first[axis];
    return &array->var
                ->segments[ncref_var_segment_at(array->var, array->taken.first[axis] + position)];
}

static int read_values(struct ncref_copy_block *block, struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    const struct ncref_region *elements = &block->elements;
    size_t start[NCREF_MAX_RANK] = {0};
    size_t count[NCREF_MAX_RANK];
    for (int axis = 0; axis < array->var->rank; axis++) {
        bool is_own = axis < array->rank;
        start[axis] = is_own ? array->taken.first[axis] + elements->first[axis] : 0;
        count[axis] =
            is_own ? elements->end[axis] - elements->first[axis] : array->var->shape[axis];
    }
    NCREF_TRY(
        ncref_block_resize(&block->values, ncref_region_size(elements) * array->element_size, err));
    return ncref_read(block->reader, array->var, &(struct ncref_slab){start, count, NULL, NULL},
                      array->var->type, block->values.data, err);
}

int ncref_copy_block_load(struct ncref_copy_block *block, const struct ncref_region *objects,
                          struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    block->elements.rank = array->rank;
    for (int axis = 0; axis < array->rank; axis++) {
        block->elements.first[axis] = block->chunks.first[axis] * array->chunk[axis];
        block->elements.end[axis] =
            ncref_min(block->chunks.end[axis] * array->chunk[axis], array->shape[axis]);
    }
    block->passes = true;
    const struct ncref_segment *last = end_segment(block, true);
    for (const struct ncref_segment *each = end_segment(block, false); each <= last; each++)
        block->passes &= array->passes[each - array->var->segments];
    NCREF_TRY(list_pieces(block, objects, err));
    bool reads = !block->passes && block->piece_count > 0 && array->var->type != NC_STRING;
    return reads ? read_values(block, err) : NC_NOERR;
}

/* False if the segment does not hold the piece. */
static bool find_in_segment(const struct ncref_copy_array *array,
                            const struct ncref_segment *segment, const struct ncref_piece *piece,
                            uint64_t *number)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->stored->grid, piece->chunk, at);
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t start = axis == array->var->segment_axis ? segment->start : 0;
        uint64_t element = array->taken.first[axis] + at[axis] * array->chunk[axis];
        if (element < start || element - start >= segment->shape[axis])
            return false;
        at[axis] = (element - start) / array->chunk[axis];
    }
    *number = ncref_grid_number(array->rank, segment->node->array->grid, at);
    return true;
}

/* With room for each piece of a wave. */
struct fetch {
    uint64_t *numbers;
    struct ncref_piece **pieces;
    struct ncref_block *stored;
};

static int check_stored(const struct ncref_node *node, uint64_t chunk, struct ncref_block *bytes,
                        struct ncref_error *err)
{
    int status = ncref_pipeline_check(node->array->pipeline, bytes->data, &bytes->size, err);
    if (status == NC_NOERR)
        return NC_NOERR;
    struct ncref_buf key = {0};
    ncref_chunk_key(node->array, chunk, &key);
    ncref_error_prefix(err, "array /%s of the source, chunk %s", node->path,
                       key.failed ? "" : key.data);
    ncref_buf_reset(&key);
    return status;
}

static int pass_segment(const struct ncref_copy_block *block, const struct ncref_segment *segment,
                        struct ncref_piece *pieces, size_t count, const struct fetch *fetch,
                        struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (find_in_segment(array, segment, &pieces[i], &fetch->numbers[found]))
            fetch->pieces[found++] = &pieces[i];
    NCREF_TRY(ncref_read_stored(block->reader, array->var, segment, fetch->numbers, found,
                                fetch->stored, err));
    for (size_t i = 0; i < found; i++)
        fetch->pieces[i]->bytes = fetch->stored[i];
    for (size_t i = 0; i < found; i++) {
        struct ncref_block *bytes = &fetch->pieces[i]->bytes;
        if (bytes->data)
            NCREF_TRY(check_stored(segment->node, fetch->numbers[i], bytes, err));
        else
            NCREF_TRY(ncref_encode_absent(array, segment, bytes, err));
    }
    return NC_NOERR;
}

static int pass_through(const struct ncref_copy_block *block, struct ncref_piece *pieces,
                        size_t count, struct ncref_error *err)
{
    struct fetch fetch = {.numbers = calloc(count, sizeof *fetch.numbers),
                          .pieces = calloc(count, sizeof(struct ncref_piece *)),
                          .stored = calloc(count, sizeof *fetch.stored)};
    int status = fetch.numbers && fetch.pieces && fetch.stored ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    const struct ncref_segment *last = end_segment(block, true);
    for (const struct ncref_segment *each = end_segment(block, false);
         each <= last && status == NC_NOERR; each++)
        status = pass_segment(block, each, pieces, count, &fetch, err);
    free(fetch.numbers);
    free(fetch.pieces);
    free(fetch.stored);
    return status;
}

struct wave {
    const struct ncref_copy_block *block;
    struct ncref_piece *pieces;
    size_t count;
    atomic_size_t next;
    atomic_size_t helpers;
    struct ncref_failure failure;
};

struct helper {
    struct ncref_job job;
    struct wave *wave;
};

static void encode_pieces(struct wave *wave)
{
    const struct ncref_copy_block *block = wave->block;
    struct ncref_error err;
    for (size_t i; !wave->failure.has_happened && (i = wave->next++) < wave->count;) {
        struct ncref_piece *piece = &wave->pieces[i];
        int status = ncref_encode_chunk(block->array, &block->elements, block->values.data,
                                        piece->chunk, &piece->bytes, &err);
        ncref_failure_note(&wave->failure, status, &err);
    }
}

static void help(struct ncref_job *job)
{
    struct wave *wave = NCREF_CONTAINER_OF(job, struct helper, job)->wave;
    encode_pieces(wave);
    ncref_count_down(&wave->helpers);
}

static int encode_wave(const struct ncref_copy_block *block, struct ncref_piece *pieces,
                       size_t count, struct ncref_error *err)
{
    size_t threads = ncref_min(ncref_pool_threads(), MOST_HELPERS);
    struct wave wave = {
        .block = block, .pieces = pieces, .count = count, .helpers = ncref_min(threads, count) - 1};
    struct helper helpers[MOST_HELPERS];
    struct ncref_jobs jobs = {0};
    for (size_t i = 0; i < wave.helpers; i++) {
        helpers[i] = (struct helper){{.run = help}, &wave};
        ncref_jobs_push(&jobs, &helpers[i].job);
    }
    ncref_pool_submit_all(&jobs, NCREF_DEMAND);
    encode_pieces(&wave);
    ncref_countdown_wait(&wave.helpers);
    int status = ncref_failure_status(&wave.failure, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the copy of %s", block->array->documents.path);
    return status;
}

int ncref_copy_block_store(struct ncref_copy_block *block, struct ncref_piece *pieces,
                           size_t *count, struct ncref_error *err)
{
    if (block->passes)
        return pass_through(block, pieces, *count, err);
    if (block->array->var->type == NC_STRING)
        NCREF_TRY(ncref_copy_strings_read(block, pieces, count, err));
    return encode_wave(block, pieces, *count, err);
}

void ncref_copy_block_reset(struct ncref_copy_block *block)
{
    for (size_t i = 0; i < block->piece_count; i++)
        ncref_block_reset(&block->pieces[i].bytes);
    free(block->pieces);
    if (block->array->var->type == NC_STRING)
        ncref_copy_strings_free(block);
    ncref_block_reset(&block->values);
}

/* An array's shape, chunk grid and keys. */
#include "base/grid.h"
#include "refs/array/parts.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CHUNKS ((uint64_t)1 << 62)

static int read_lengths(const struct ncref_item *parent, const char *name, uint64_t *lengths,
                        int *count, struct ncref_error *err)
{
    const struct ncref_item *list = ncref_json_member(parent, name);
    if (!ncref_json_is_array(list))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"%s\" is missing or not a list", name);
    *count = 0;
    for (const struct ncref_item *item = list->first; item; item = item->next) {
        if (*count == NCREF_MAX_RANK)
            return NCREF_FAIL(err, NCREF_EBROKEN, "\"%s\" has more than the limit of %d dimensions",
                              name, NCREF_MAX_RANK);
        uint64_t *length = &lengths[(*count)++];
        if (!ncref_json_to_uint64(item, length) || *length > INT64_MAX)
            return NCREF_FAIL(err, NCREF_EBROKEN, "\"%s\" holds something that is no length", name);
    }
    return NC_NOERR;
}

int ncref_array_read_chunk_shape(const struct ncref_array *array, const struct ncref_item *parent,
                                 const char *name, uint64_t *lengths, struct ncref_error *err)
{
    int count = 0;
    NCREF_TRY(read_lengths(parent, name, lengths, &count, err));
    if (count != array->rank)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"%s\" has %d lengths, but the shape has %d", name,
                          count, array->rank);
    bool is_empty = false;
    for (int axis = 0; axis < count; axis++)
        is_empty = is_empty || array->shape[axis] == 0;
    for (int axis = 0; axis < count; axis++) {
        if (lengths[axis] == 0 && !is_empty)
            return NCREF_FAIL(err, NCREF_EBROKEN, "\"%s\" has a length of 0", name);
        lengths[axis] = ncref_max(lengths[axis], 1);
    }
    return NC_NOERR;
}

int ncref_array_set_chunk(struct ncref_array *array, const uint64_t *chunk, struct ncref_error *err)
{
    array->chunk_count = 1;
    array->chunk_elements = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        array->chunk[axis] = chunk[axis];
        array->grid[axis] = ncref_ceil_div(array->shape[axis], chunk[axis]);
        if (!NCREF_MUL_FITS(array->chunk_count, array->grid[axis], &array->chunk_count) ||
            array->chunk_count >= MAX_CHUNKS)
            return NCREF_FAIL(err, NCREF_EBROKEN, "the array has 2^62 chunks or more");
        if (!NCREF_MUL_FITS(array->chunk_elements, chunk[axis], &array->chunk_elements))
            return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk has more than 2^64 elements");
    }
    return NC_NOERR;
}

int ncref_array_set_separator(struct ncref_array *array, const char *text, char fallback,
                              struct ncref_error *err)
{
    array->key_separator = fallback;
    if (!text)
        return NC_NOERR;
    if (strcmp(text, ".") != 0 && strcmp(text, "/") != 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the separator of chunk keys must be \".\" or \"/\"");
    array->key_separator = *text;
    return NC_NOERR;
}

static int parse_shape(struct ncref_array *array, const struct ncref_item *metadata,
                       struct ncref_error *err)
{
    int64_t format = 2;
    const struct ncref_item *declared = ncref_json_member(metadata, "zarr_format");
    if (declared && (!ncref_json_to_int64(declared, &format) || format < 2 || format > 3))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"zarr_format\" is neither 2 nor 3");
    array->zarr_format = (int)format;
    array->key_separator = '.';
    NCREF_TRY(read_lengths(metadata, "shape", array->shape, &array->rank, err));
    uint64_t chunk[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++) {
        array->stored_axes[axis] = axis;
        chunk[axis] = ncref_max(array->shape[axis], 1);
    }
    /* A v3 grid may be of an unknown kind, which only makes the array unreadable. */
    const struct ncref_item *grid = ncref_json_member(metadata, "chunk_grid");
    if (format == 2)
        NCREF_TRY(ncref_array_read_chunk_shape(array, metadata, "chunks", chunk, err));
    else if (strcmp(ncref_extension_name(grid), "regular") == 0)
        NCREF_TRY(ncref_array_read_chunk_shape(array, ncref_extension_configuration(grid),
                                               "chunk_shape", chunk, err));
    return ncref_array_set_chunk(array, chunk, err);
}

static void drop_codecs(struct ncref_array *array)
{
    ncref_pipeline_free(array->pipeline);
    if (array->sharding)
        ncref_pipeline_free(array->sharding->index_pipeline);
    free(array->sharding);
    array->pipeline = NULL;
    array->sharding = NULL;
}

static int parse_rest(struct ncref_array *array, const struct ncref_item *metadata,
                      struct ncref_error *err)
{
    int status = array->zarr_format == 2 ? ncref_array_parse_v2(array, metadata, err)
                                         : ncref_array_parse_v3(array, metadata, err);
    for (int axis = 0; axis < array->rank; axis++)
        array->is_transposed = array->is_transposed || array->stored_axes[axis] != axis;
    if (status == NC_NOERR || status == NC_ENOMEM)
        return status;
    drop_codecs(array);
    array->unreadable = malloc(sizeof *array->unreadable);
    if (!array->unreadable)
        return NCREF_FAIL_MEMORY(err);
    *array->unreadable = *err;
    return NC_NOERR;
}

int ncref_array_parse(const struct ncref_item *metadata, struct ncref_array **array,
                      struct ncref_error *err)
{
    *array = calloc(1, sizeof **array);
    if (!*array)
        return NCREF_FAIL_MEMORY(err);
    int status = parse_shape(*array, metadata, err);
    if (status == NC_NOERR)
        status = parse_rest(*array, metadata, err);
    if (status != NC_NOERR) {
        ncref_array_free(*array);
        *array = NULL;
    }
    return status;
}

void ncref_array_free(struct ncref_array *array)
{
    if (!array)
        return;
    drop_codecs(array);
    ncref_dtype_reset(&array->dtype);
    ncref_buf_reset(&array->fill);
    free(array->unreadable);
    free(array);
}

void ncref_chunk_start(const struct ncref_array *array, uint64_t chunk, uint64_t *start)
{
    ncref_grid_position(array->rank, array->grid, chunk, start);
    for (int axis = 0; axis < array->rank; axis++)
        start[axis] *= array->chunk[axis];
}

static void append_decimal(struct ncref_buf *text, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    ncref_buf_append(text, digits + first, sizeof digits - first);
}

void ncref_array_key(const struct ncref_array *array, uint64_t chunk, struct ncref_buf *key)
{
    uint64_t position[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->grid, chunk, position);
    if (array->key_has_c || array->rank == 0)
        ncref_buf_puts(key, array->key_has_c ? "c" : "0");
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->key_has_c || axis > 0)
            ncref_buf_append(key, &array->key_separator, 1);
        append_decimal(key, position[axis] /
                                (array->sharding ? array->sharding->chunks_per_shard[axis] : 1));
    }
}

struct ncref_shard_place ncref_array_shard_place(const struct ncref_array *array, uint64_t chunk)
{
    const uint64_t *per_shard = array->sharding->chunks_per_shard;
    uint64_t position[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->grid, chunk, position);
    struct ncref_shard_place place = {0};
    for (int axis = 0; axis < array->rank; axis++) {
        int index_axis = array->sharding->index_axes[axis];
        place.shard = place.shard * ncref_ceil_div(array->grid[axis], per_shard[axis]) +
                      position[axis] / per_shard[axis];
        place.slot =
            place.slot * per_shard[index_axis] + position[index_axis] % per_shard[index_axis];
    }
    return place;
}

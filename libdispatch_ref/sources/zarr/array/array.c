/* An array's shape and chunk grid, in either version of Zarr. */
#include "sources/zarr/array/parts.h"

#include "plugins/registry.h"

#include <stdlib.h>
#include <string.h>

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

int ncref_array_read_chunk_shape(const struct ncref_layout *array, const struct ncref_item *parent,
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

int ncref_array_set_separator(struct ncref_layout *array, const char *text, char fallback,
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

static int parse_shape(struct ncref_layout *array, const struct ncref_item *metadata,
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
    else if (ncref_grid_is_rectilinear(grid))
        NCREF_TRY(ncref_array_read_rectilinear(array, grid, chunk, err));
    return ncref_layout_set_chunk(array, chunk, err);
}

static int parse_rest(struct ncref_layout *array, const struct ncref_item *metadata,
                      struct ncref_error *err)
{
    if (array->zarr_format == 2)
        return ncref_array_parse_v2(array, metadata, err);
    NCREF_TRY(ncref_array_parse_v3(array, metadata, err));
    /* `codecs` stays null if numcodecs has no name for one of them. */
    const struct ncref_codec *codec;
    for (size_t i = 0; i < ncref_pipeline_length(array->pipeline); i++)
        if (ncref_codec_find(ncref_pipeline_name(array->pipeline, i), &codec, err) != NC_NOERR)
            return NC_NOERR;
    array->codecs = ncref_layout_decoding_codecs(array);
    return array->codecs ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_array_parse(const struct ncref_item *metadata, struct ncref_layout **array,
                      struct ncref_error *err)
{
    *array = calloc(1, sizeof **array);
    if (!*array)
        return NCREF_FAIL_MEMORY(err);
    int status = parse_shape(*array, metadata, err);
    if (status == NC_NOERR)
        status = ncref_layout_finish(*array, parse_rest(*array, metadata, err), err);
    if (status != NC_NOERR) {
        ncref_layout_free(*array);
        *array = NULL;
    }
    return status;
}

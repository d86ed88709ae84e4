/* The type, order and codecs of a .zarray. */
#include "refs/array/parts.h"

#include <string.h>

static int add_codec(struct ncref_array *array, const struct ncref_item *codec,
                     struct ncref_error *err)
{
    const char *id = ncref_json_member_text(codec, "id");
    if (!id)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a codec has no \"id\"");
    return ncref_pipeline_add(array->pipeline, id, codec, err);
}

static int parse_codecs(struct ncref_array *array, const struct ncref_item *metadata,
                        struct ncref_error *err)
{
    NCREF_TRY(ncref_pipeline_new(&array->dtype, array->chunk_elements, &array->pipeline, err));
    const struct ncref_item *filters = ncref_json_member(metadata, "filters");
    if (filters && !ncref_json_is_null(filters) && !ncref_json_is_array(filters))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"filters\" is not a list");
    for (const struct ncref_item *filter = filters ? filters->first : NULL; filter;
         filter = filter->next)
        NCREF_TRY(add_codec(array, filter, err));
    const struct ncref_item *compressor = ncref_json_member(metadata, "compressor");
    if (compressor && !ncref_json_is_null(compressor))
        NCREF_TRY(add_codec(array, compressor, err));
    if (array->dtype.kind == NCREF_KIND_VLEN && ncref_pipeline_length(array->pipeline) == 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "an array of objects has no codec for them");
    return NC_NOERR;
}

static int parse_order(struct ncref_array *array, const struct ncref_item *order,
                       struct ncref_error *err)
{
    const char *text = order ? ncref_json_text(order) : "C";
    if (!text || (strcmp(text, "C") != 0 && strcmp(text, "F") != 0))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"order\" is neither \"C\" nor \"F\"");
    for (int axis = 0; *text == 'F' && axis < array->rank; axis++)
        array->stored_axes[axis] = array->rank - 1 - axis;
    return NC_NOERR;
}

static bool is_codec(const struct ncref_item *codec, const char *id)
{
    const char *text = ncref_json_member_text(codec, "id");
    return text && strcmp(text, id) == 0;
}

/* zarr-python 3.0 declares text of a fixed width, and stores it with a codec for any length. */
static int parse_elements(struct ncref_array *array, const struct ncref_item *metadata,
                          struct ncref_error *err)
{
    NCREF_TRY(ncref_dtype_parse(ncref_json_member(metadata, "dtype"), &array->dtype, err));
    const struct ncref_item *first = ncref_json_at(ncref_json_member(metadata, "filters"), 0);
    const struct ncref_item *fill = ncref_json_member(metadata, "fill_value");
    bool is_binary = array->dtype.kind == NCREF_KIND_BYTES && is_codec(first, "vlen-bytes");
    if (is_binary || (array->dtype.kind == NCREF_KIND_UTF32 && is_codec(first, "vlen-utf8")))
        array->dtype = (struct ncref_dtype){.kind = NCREF_KIND_VLEN};
    return ncref_array_parse_fill(array, fill, is_binary && ncref_json_is_string(fill), err);
}

int ncref_array_parse_v2(struct ncref_array *array, const struct ncref_item *metadata,
                         struct ncref_error *err)
{
    const char *separator = ncref_json_member_text(metadata, "dimension_separator");
    NCREF_TRY(ncref_array_set_separator(array, separator, '.', err));
    NCREF_TRY(parse_elements(array, metadata, err));
    NCREF_TRY(parse_order(array, ncref_json_member(metadata, "order"), err));
    return parse_codecs(array, metadata, err);
}

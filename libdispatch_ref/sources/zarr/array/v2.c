/* The type, order and codecs of a .zarray. */
#include "sources/zarr/array/parts.h"

#include <string.h>

static int parse_codecs(struct ncref_layout *array, const struct ncref_item *metadata,
                        struct ncref_error *err)
{
    const struct ncref_item *filters = ncref_json_member(metadata, "filters");
    if (filters && !ncref_json_is_null(filters) && !ncref_json_is_array(filters))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"filters\" is not a list");
    const struct ncref_item *compressor = ncref_json_member(metadata, "compressor");
    array->has_compressor = compressor && !ncref_json_is_null(compressor);
    array->codecs =
        ncref_json_is_array(filters) ? ncref_json_copy(filters) : ncref_json_new_array();
    if (array->has_compressor)
        array->codecs = ncref_json_pushed(array->codecs, ncref_json_copy(compressor));
    return array->codecs ? ncref_layout_build_pipeline(array, err) : NCREF_FAIL_MEMORY(err);
}

static int parse_order(struct ncref_layout *array, const struct ncref_item *order,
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
static int parse_elements(struct ncref_layout *array, const struct ncref_item *metadata,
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

int ncref_array_parse_v2(struct ncref_layout *array, const struct ncref_item *metadata,
                         struct ncref_error *err)
{
    const char *separator = ncref_json_member_text(metadata, "dimension_separator");
    NCREF_TRY(ncref_array_set_separator(array, separator, '.', err));
    NCREF_TRY(parse_elements(array, metadata, err));
    NCREF_TRY(parse_order(array, ncref_json_member(metadata, "order"), err));
    return parse_codecs(array, metadata, err);
}

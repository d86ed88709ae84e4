/* The type, keys, codecs and sharding of an array's zarr.json. */
#include "plugins/codec.h"
#include "sources/zarr/array/parts.h"

#include <stdlib.h>

#define SHARDING "sharding_indexed"
#define MAX_SHARD_SLOTS ((uint64_t)1 << 26) /* an index of 1 GiB */

static bool is_named(const struct ncref_item *extension, const char *name)
{
    return strcmp(ncref_extension_name(extension), name) == 0;
}

static const struct ncref_item *setting(const struct ncref_item *extension, const char *name)
{
    return ncref_json_member(ncref_extension_configuration(extension), name);
}

static bool setting_is(const struct ncref_item *extension, const char *name, const char *value)
{
    const char *text = ncref_json_text(setting(extension, name));
    return text && strcmp(text, value) == 0;
}

static const struct ncref_item *first_of(const struct ncref_item *list)
{
    return ncref_json_is_array(list) ? list->first : NULL;
}

static const struct ncref_item *after_transposes(const struct ncref_item *codec)
{
    while (codec && is_named(codec, "transpose"))
        codec = codec->next;
    return codec;
}

static int unsupported(const char *kind, const struct ncref_item *extension,
                       struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "the %s \"%.60s\" is not supported", kind,
                      ncref_extension_name(extension));
}

int ncref_node_check_v3(const struct ncref_item *metadata, struct ncref_error *err)
{
    static const char *const known[] = {"zarr_format",
                                        "node_type",
                                        "shape",
                                        "data_type",
                                        "chunk_grid",
                                        "fill_value",
                                        "codecs",
                                        "attributes",
                                        "dimension_names",
                                        "chunk_key_encoding",
                                        "storage_transformers",
                                        "consolidated_metadata"};
    const struct ncref_item *type = ncref_json_member(metadata, "node_type");
    if (!is_named(type, "array") && !is_named(type, "group"))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"node_type\" must be \"array\" or \"group\"");
    for (const struct ncref_item *member = metadata->first; member; member = member->next) {
        bool is_harmless = ncref_json_is_false(ncref_json_member(member, "must_understand"));
        for (size_t i = 0; i < NCREF_COUNT_OF(known); i++)
            is_harmless = is_harmless || strcmp(member->name, known[i]) == 0;
        if (!is_harmless)
            return NCREF_FAIL(err, NCREF_EUNKNOWN, "the extension \"%.60s\" is not supported",
                              member->name);
    }
    return NC_NOERR;
}

static int parse_keys(struct ncref_layout *array, const struct ncref_item *encoding,
                      struct ncref_error *err)
{
    array->key_has_c = !is_named(encoding, "v2");
    if (encoding && array->key_has_c && !is_named(encoding, "default"))
        return unsupported("chunk key encoding", encoding, err);
    return ncref_array_set_separator(array, ncref_json_text(setting(encoding, "separator")),
                                     array->key_has_c ? '/' : '.', err);
}

/* Whether the elements themselves are stored big-endian, at whatever depth of sharding. */
static bool is_big_endian(const struct ncref_item *codecs)
{
    const struct ncref_item *codec = after_transposes(first_of(codecs));
    while (is_named(codec, SHARDING))
        codec = after_transposes(first_of(setting(codec, "codecs")));
    return is_named(codec, "bytes") && setting_is(codec, "endian", "big");
}

static int transpose(struct ncref_layout *array, const struct ncref_item *codec,
                     struct ncref_error *err)
{
    int axes[NCREF_MAX_RANK];
    uint64_t seen = 0;
    const struct ncref_item *item = first_of(setting(codec, "order"));
    int count = 0;
    for (; item && count < array->rank; item = item->next, count++) {
        uint64_t axis = 0;
        if (!ncref_json_to_uint64(item, &axis) || axis >= (uint64_t)array->rank || seen >> axis & 1)
            break;
        seen |= (uint64_t)1 << axis;
        axes[count] = array->stored_axes[axis];
    }
    if (item || count < array->rank)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the order of a transpose must name each axis once");
    memcpy(array->stored_axes, axes, (size_t)count * sizeof *axes);
    return NC_NOERR;
}

/* Applies the transposes at *codec, and moves past them. */
static int take_transposes(struct ncref_layout *array, const struct ncref_item **codec,
                           struct ncref_error *err)
{
    for (; *codec && is_named(*codec, "transpose"); *codec = (*codec)->next)
        NCREF_TRY(transpose(array, *codec, err));
    return NC_NOERR;
}

/* Records are exempt, since zarr-python first wrote them little-endian without saying so. */
static bool needs_byte_order(const struct ncref_dtype *dtype, const struct ncref_item *data_type)
{
    bool has_wide_parts = ncref_dtype_is_number(dtype) || dtype->kind == NCREF_KIND_UTF32 ||
                          is_named(data_type, "complex64") || is_named(data_type, "complex128");
    return has_wide_parts && dtype->size > 1;
}

/* Until "bytes" gives them an order, elements are values, whatever type a codec names for them. */
static void drop_byte_orders(struct ncref_item *configuration)
{
    static const char *const names[] = {"dtype", "astype", "encode_dtype", "decode_dtype"};
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++) {
        char *type = ncref_json_text(ncref_json_member(configuration, names[i]));
        if (type && *type == '>')
            *type = '<';
    }
}

static int add_codec(struct ncref_pipeline *pipeline, const struct ncref_item *codec,
                     struct ncref_error *err)
{
    /* Unlike numcodecs.packbits, this one fills each byte from its low end. */
    if (is_named(codec, "packbits"))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the codec \"packbits\" is not supported in v3");
    /* zarr-python always records it, and otherwise assumes another size than numcodecs does. */
    if (is_named(codec, "numcodecs.shuffle") &&
        !ncref_json_is_number(setting(codec, "elementsize")))
        return NCREF_FAIL(err, NCREF_EBROKEN, "codec shuffle: \"elementsize\" is missing");
    const struct ncref_item *given = ncref_extension_configuration(codec);
    struct ncref_item *configuration = given ? ncref_json_copy(given) : NULL;
    if (given && !configuration)
        return NCREF_FAIL_MEMORY(err);
    drop_byte_orders(configuration);
    int status = ncref_pipeline_add(pipeline, ncref_extension_name(codec), configuration, err);
    ncref_json_free(configuration);
    return status;
}

static int parse_index(struct ncref_sharding *sharding, const struct ncref_item *codec,
                       struct ncref_error *err)
{
    sharding->index_at_start = setting_is(codec, "index_location", "start");
    if (setting(codec, "index_location") && !sharding->index_at_start &&
        !setting_is(codec, "index_location", "end"))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"index_location\" must be \"start\" or \"end\"");
    sharding->index_dtype = (struct ncref_dtype){.kind = NCREF_KIND_UINT, .size = sizeof(uint64_t)};
    NCREF_TRY(ncref_pipeline_new(&sharding->index_dtype, 2 * sharding->slot_count,
                                 &sharding->index_pipeline, err));
    const struct ncref_item *first = first_of(setting(codec, "index_codecs"));
    if (!is_named(first, "bytes"))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "\"index_codecs\" must start with \"bytes\"");
    for (const struct ncref_item *each = first; each; each = each->next)
        NCREF_TRY(add_codec(sharding->index_pipeline, each, err));
    if (!ncref_pipeline_encoded_size(sharding->index_pipeline, &sharding->index_bytes))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"index_codecs\" must give a fixed size");
    return NC_NOERR;
}

/* The grid's chunk becomes the shard, and the codec's own the chunk. */
static int parse_sharding(struct ncref_layout *array, const struct ncref_item *codec,
                          struct ncref_error *err)
{
    uint64_t stored[NCREF_MAX_RANK];
    NCREF_TRY(ncref_array_read_chunk_shape(array, ncref_extension_configuration(codec),
                                           "chunk_shape", stored, err));
    struct ncref_sharding *sharding = array->sharding = calloc(1, sizeof *sharding);
    if (!sharding)
        return NCREF_FAIL_MEMORY(err);
    uint64_t chunk[NCREF_MAX_RANK];
    sharding->rectilinear = array->rectilinear;
    array->rectilinear = NULL;
    for (int i = 0; i < array->rank; i++) {
        int axis = sharding->index_axes[i] = array->stored_axes[i];
        if (!ncref_array_divide_shards(array, axis, stored[i]))
            return NCREF_FAIL(err, NCREF_EBROKEN, "the inner chunks do not divide the shard");
        chunk[axis] = stored[i];
    }
    sharding->slot_count = ncref_volume(array->rank, sharding->chunks_per_shard, 1);
    if (sharding->slot_count > MAX_SHARD_SLOTS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a shard has more than the limit of 2^26 chunks");
    NCREF_TRY(parse_index(sharding, codec, err));
    struct ncref_layout inner = *array;
    NCREF_TRY(ncref_layout_set_chunk(&inner, chunk, err));
    *array = inner;
    return NC_NOERR;
}

/* Adds a copy of `item`. */
static bool put(struct ncref_item *object, const char *name, const struct ncref_item *item)
{
    return ncref_json_put(object, name, ncref_json_copy(item));
}

static int add_whole_shard(struct ncref_layout *array, const struct ncref_item *metadata,
                           const struct ncref_item *codec, struct ncref_error *err)
{
    if (array->rectilinear)
        return NCREF_FAIL(
            err, NCREF_EUNKNOWN,
            "shards of a rectilinear grid that are compressed whole are not supported");
    struct ncref_item *inner = ncref_json_new_object();
    struct ncref_item *shape = ncref_json_put_array(inner, "shape");
    struct ncref_item *grid = ncref_json_put_object(inner, "chunk_grid");
    bool is_built = shape && ncref_json_put_string(grid, "name", "regular");
    for (int i = 0; is_built && i < array->rank; i++)
        is_built =
            ncref_json_push(shape, ncref_json_new_uint64(array->chunk[array->stored_axes[i]]));
    const struct ncref_item *fill = ncref_json_member(metadata, "fill_value");
    is_built = is_built &&
               put(ncref_json_put_object(grid, "configuration"), "chunk_shape", shape) &&
               put(ncref_json_put_array(inner, "codecs"), NULL, codec) &&
               ncref_json_put_string(inner, "node_type", "array") &&
               put(inner, "zarr_format", ncref_json_member(metadata, "zarr_format")) &&
               put(inner, "data_type", ncref_json_member(metadata, "data_type")) &&
               (!fill || put(inner, "fill_value", fill));
    int status =
        is_built ? ncref_pipeline_add_codec(array->pipeline, &ncref_codec_whole_shard, inner, err)
                 : NCREF_FAIL_MEMORY(err);
    ncref_json_free(inner);
    return status;
}

static int parse_codecs(struct ncref_layout *array, const struct ncref_item *metadata,
                        struct ncref_error *err)
{
    const struct ncref_item *codec = first_of(ncref_json_member(metadata, "codecs"));
    NCREF_TRY(take_transposes(array, &codec, err));
    if (codec && is_named(codec, SHARDING) && !codec->next) {
        NCREF_TRY(parse_sharding(array, codec, err));
        codec = first_of(setting(codec, "codecs"));
        NCREF_TRY(take_transposes(array, &codec, err));
    }
    if (!codec)
        return NCREF_FAIL(err, NCREF_EBROKEN, "no codec turns the array into bytes");
    NCREF_TRY(ncref_pipeline_new(&array->dtype, array->chunk_elements, &array->pipeline, err));
    if (is_named(codec, SHARDING))
        NCREF_TRY(add_whole_shard(array, metadata, codec, err));
    else if (!is_named(codec, "bytes") || array->dtype.kind == NCREF_KIND_VLEN)
        NCREF_TRY(add_codec(array->pipeline, codec, err));
    else
        NCREF_TRY(ncref_endian_check(
            ncref_extension_configuration(codec),
            needs_byte_order(&array->dtype, ncref_json_member(metadata, "data_type")), err));
    for (codec = codec->next; codec; codec = codec->next) {
        if (is_named(codec, "transpose") || is_named(codec, SHARDING))
            return NCREF_FAIL(err, NCREF_EUNKNOWN,
                              "the codec \"%s\" is not supported after one that changes values",
                              ncref_extension_name(codec));
        NCREF_TRY(add_codec(array->pipeline, codec, err));
    }
    return NC_NOERR;
}

int ncref_array_parse_v3(struct ncref_layout *array, const struct ncref_item *metadata,
                         struct ncref_error *err)
{
    const struct ncref_item *data_type = ncref_json_member(metadata, "data_type");
    bool is_binary = is_named(data_type, "bytes") || is_named(data_type, "variable_length_bytes");
    NCREF_TRY(parse_keys(array, ncref_json_member(metadata, "chunk_key_encoding"), err));
    NCREF_TRY(ncref_dtype_parse_v3(data_type, is_big_endian(ncref_json_member(metadata, "codecs")),
                                   &array->dtype, err));
    NCREF_TRY(
        ncref_array_parse_fill(array, ncref_json_member(metadata, "fill_value"), is_binary, err));
    NCREF_TRY(ncref_node_check_v3(metadata, err));
    const struct ncref_item *transformer =
        first_of(ncref_json_member(metadata, "storage_transformers"));
    if (transformer)
        return unsupported("storage transformer", transformer, err);
    const struct ncref_item *grid = ncref_json_member(metadata, "chunk_grid");
    if (!is_named(grid, "regular") && !ncref_grid_is_rectilinear(grid))
        return unsupported("chunk grid", grid, err);
    return parse_codecs(array, metadata, err);
}

#include "refs/zarr/nczarr.h"

#include "base/base64.h"
#include "plugins/hdf5_filters.h"

#include <stdlib.h>
#include <string.h>

#define SZIP_LITTLE_ENDIAN 8U
#define SZIP_BIG_ENDIAN 16U
#define SZIP_ALWAYS (1U | 128U) /* the options that HDF5 adds to any mask */
#define SZIP_MAX_BLOCKS 128     /* in a scanline */
#define STRING_POINTER_BYTES 8

struct correction {
    const struct ncref_store *store;
    const struct ncref_node *node;
    const struct ncref_array *array;
    struct ncref_item *metadata;
    bool is_changed;
};

/* The release of netCDF-C that wrote the store, if its root names one. */
static const char *writing_release(const struct ncref_store *store)
{
    const struct ncref_item *attributes = ncref_store_node_at(store, 0)->attributes;
    const char *properties = ncref_json_member_text(attributes, "_NCProperties");
    const char *version = properties ? strstr(properties, "netcdf=") : NULL;
    return version && strstr(properties, "nczarr=") ? version + strlen("netcdf=") : NULL;
}

static bool was_written_before(const struct ncref_store *store, const char *release)
{
    return writing_release(store) && strverscmp(writing_release(store), release) < 0;
}

static bool is_from_nczarr(const struct correction *correction)
{
    return writing_release(correction->store) || ncref_note(correction->node, NCREF_ARRAY_NOTE);
}

/* Before 4.9.3, NCZarr declares a byte order without swapping any bytes. Before 4.9.1, it declares
 * char as a UTF-32 character. */
static void correct_dtype(struct correction *correction)
{
    const struct ncref_store *store = correction->store;
    const struct ncref_dtype *dtype = &correction->array->dtype;
    char *text = ncref_json_text(ncref_json_member(correction->metadata, "dtype"));
    bool has_old_note =
        ncref_json_member_in_any_case(correction->metadata, NCREF_ARRAY_NOTE) != NULL;
    bool has_oldest_note = ncref_json_member(correction->metadata, "_NCZARR_ARRAY") != NULL;
    if (!text)
        return;
    if (dtype->big_endian && ncref_dtype_is_number(dtype) &&
        (has_old_note || was_written_before(store, "4.9.3"))) {
        text[0] = '<';
        correction->is_changed = true;
    }
    if (strcmp(text, "<U1") == 0 && (has_oldest_note || was_written_before(store, "4.9.1"))) {
        text[0] = '>';
        text[1] = 'S';
        correction->is_changed = true;
    }
}

/* NCZarr writes the fill of text as it writes the attribute: not in base64, and a digit bare. */
static int correct_fill(struct correction *correction, struct ncref_error *err)
{
    const struct ncref_item *fill = ncref_json_member(correction->metadata, "fill_value");
    const struct ncref_item *attribute =
        ncref_json_member(correction->node->attributes, "_FillValue");
    const char *dtype = ncref_json_member_text(correction->metadata, "dtype");
    if (!dtype || !strchr(dtype, 'S') || !fill || fill->text_size == 0 || !attribute ||
        !ncref_json_equal(fill, attribute) || !is_from_nczarr(correction))
        return NC_NOERR;
    struct ncref_buf encoded = {0};
    ncref_base64_encode(fill->text, fill->text_size, &encoded);
    bool is_set = !encoded.failed && ncref_json_set(correction->metadata, "fill_value",
                                                    ncref_json_new_string(encoded.data));
    ncref_buf_reset(&encoded);
    correction->is_changed = true;
    return is_set ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* To numcodecs, the number 0 means no shuffle. Only NCZarr ever wrote it in quotes. */
static bool shuffles_by_type(const struct correction *correction, const struct ncref_item *codec)
{
    const struct ncref_item *size = ncref_json_member(codec, "elementsize");
    return size && size->text && strcmp(size->text, "0") == 0 &&
           (ncref_json_is_string(size) || is_from_nczarr(correction));
}

/* NCZarr's filters see the size of netCDF's type, which for a string is that of a pointer. */
static unsigned type_size(const struct ncref_dtype *dtype)
{
    if (dtype->kind == NCREF_KIND_UTF32) /* 4.9.0's char */
        return 1;
    bool is_string = dtype->kind == NCREF_KIND_BYTES && dtype->size > 1;
    return is_string ? STRING_POINTER_BYTES : (unsigned)dtype->size;
}

/* Only the layout of 4.9.3 and later has unlimited dimensions. */
static bool has_unlimited_rows(const struct correction *correction)
{
    const struct ncref_item *note = ncref_note(correction->node, NCREF_ARRAY_NOTE);
    const char *path = ncref_json_text(ncref_json_at(
        ncref_json_member(note, "dimension_references"), correction->array->rank - 1));
    const char *slash = path && *path == '/' ? strrchr(path, '/') : NULL;
    if (!slash)
        return false;
    size_t group_size = slash > path ? (size_t)(slash - path) - 1 : 0;
    const struct ncref_map_entry *group =
        ncref_map_find(&correction->store->nodes, path + 1, group_size);
    const struct ncref_item *dimensions =
        ncref_json_member(group ? ncref_note(group->value, NCREF_GROUP_NOTE) : NULL, "dimensions");
    return ncref_json_member(ncref_json_member(dimensions, slash + 1), "unlimited") != NULL;
}

/* NCZarr records what the user asked for, and works out the rest from the variable. */
static bool szip_values(const struct correction *correction, const struct ncref_item *codec,
                        unsigned *values)
{
    const struct ncref_array *array = correction->array;
    uint64_t mask = 0;
    uint64_t block = 0;
    if (!ncref_json_to_uint64(ncref_json_member(codec, "mask"), &mask) || mask > UINT16_MAX ||
        !ncref_json_to_uint64(ncref_json_member(codec, "pixels-per-block"), &block) ||
        block > UINT16_MAX || array->rank == 0)
        return false;
    uint64_t row = array->shape[array->rank - 1];
    /* A chunk's scanline follows the length that the row had when the chunk was written. */
    if (row >= block && has_unlimited_rows(correction))
        return false;
    values[0] = ((unsigned)mask & ~(SZIP_LITTLE_ENDIAN | SZIP_BIG_ENDIAN)) | SZIP_ALWAYS |
                (array->dtype.big_endian ? SZIP_BIG_ENDIAN : SZIP_LITTLE_ENDIAN);
    values[1] = (unsigned)block;
    values[2] = 8 * type_size(&array->dtype);
    values[3] =
        (unsigned)ncref_min(row < block ? array->chunk_elements : row, block * SZIP_MAX_BLOCKS);
    return true;
}

static int correct_codec(struct correction *correction, struct ncref_item *codec,
                         struct ncref_error *err)
{
    const char *id = ncref_json_member_text(codec, "id");
    unsigned values[4] = {type_size(&correction->array->dtype)};
    struct ncref_hdf5_filter filter = {.values = values, .value_count = NCREF_COUNT_OF(values)};
    if (id && strcmp(id, "shuffle") == 0 && shuffles_by_type(correction, codec))
        filter.id = NCREF_HDF5_SHUFFLE;
    else if (id && strcmp(id, "szip") == 0 && szip_values(correction, codec, values))
        filter.id = NCREF_HDF5_SZIP;
    else
        return NC_NOERR;
    struct ncref_item *complete = NULL;
    NCREF_TRY(ncref_hdf5_filter_codec(filter, &complete, err));
    struct ncref_item *members = codec->first;
    codec->first = complete->first;
    complete->first = members;
    ncref_json_free(complete);
    correction->is_changed = true;
    return NC_NOERR;
}

static int correct_array(struct ncref_store *store, struct ncref_node *node,
                         struct ncref_error *err)
{
    struct correction correction = {
        .store = store, .node = node, .array = node->array, .metadata = node->metadata};
    correct_dtype(&correction);
    NCREF_TRY(correct_fill(&correction, err));
    const struct ncref_item *filters = ncref_json_member(node->metadata, "filters");
    struct ncref_item *filter = NULL;
    NCREF_JSON_EACH (filter, filters)
        NCREF_TRY(correct_codec(&correction, filter, err));
    NCREF_TRY(correct_codec(&correction, ncref_json_member(node->metadata, "compressor"), err));
    if (!correction.is_changed)
        return NC_NOERR;
    ncref_array_free(node->array);
    return ncref_array_parse(node->metadata, &node->array, err);
}

int ncref_nczarr_correct(struct ncref_store *store, struct ncref_error *err)
{
    for (size_t i = 0; i < store->nodes.count; i++) {
        struct ncref_node *node = ncref_store_node_at(store, i);
        if (node->array)
            NCREF_TRY(correct_array(store, node, err));
    }
    return NC_NOERR;
}

/* netCDF-C's own dialect of Zarr v2. */

#include "base/base64.h"
#include "io/url.h"
#include "plugins/hdf5_filters.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/root.h"

#include <stdlib.h>
#include <string.h>

#define SZIP_LITTLE_ENDIAN 8U
#define SZIP_BIG_ENDIAN 16U
#define SZIP_ALWAYS (1U | 128U) /* the options that HDF5 adds to any mask */
#define SZIP_MAX_BLOCKS 128     /* in a scanline */
#define STRING_POINTER_BYTES 8

/* What only the root of a store tells. It is sought above the store when an array first needs it.
 */
struct root {
    const struct ncref_store *store;
    const char *release;          /* of the netCDF-C that wrote it, or null */
    struct ncref_item *ancestors; /* the attributes of the groups above the store, nearest first */
};

struct correction {
    struct root *root;
    const struct ncref_node *node;
    bool is_changed;
};

static const char *writing_release(const struct ncref_item *attributes)
{
    const char *properties = ncref_json_member_text(attributes, "_NCProperties");
    const char *version = properties ? strstr(properties, "netcdf=") : NULL;
    return version && strstr(properties, "nczarr=") ? version + strlen("netcdf=") : NULL;
}

/* Takes the last part off the location's path. False if it has none. */
static bool go_up(char *location)
{
    struct ncref_slice path = ncref_url_split(location).path;
    size_t size = path.size;
    while (size > 0 && path.start[size - 1] == '/')
        size--;
    if (size == 0)
        return false;
    while (size > 0 && path.start[size - 1] != '/')
        size--;
    const char *query = path.start + path.size;
    memmove(location + (path.start - location) + size, query, strlen(query) + 1);
    return true;
}

/* Leaves *attributes null if the folder is no group, or cannot be read. */
static int fetch_group(const struct ncref_settings *settings, const char *folder,
                       struct ncref_item **attributes, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = ncref_ask_for_document(&batch, folder, "", ".zgroup", err);
    if (status == NC_NOERR)
        status = ncref_ask_for_document(&batch, folder, "", ".zattrs", err);
    if (status == NC_NOERR)
        status = ncref_io_run(settings, batch.requests, batch.count, err);
    if (status == NC_NOERR && batch.requests[0].outcome == NCREF_GOT_BYTES) {
        const struct ncref_block *text = &batch.requests[1].body;
        status = batch.requests[1].outcome == NCREF_GOT_BYTES
                     ? ncref_json_parse(text->data, text->size, attributes, err)
                     : ncref_json_parse("{}", strlen("{}"), attributes, err);
    }
    ncref_key_batch_reset(&batch);
    return status == NC_ENOMEM ? status : NC_NOERR;
}

/* Goes up a round trip a level, until a group names the release or a folder is no group. */
static int seek_root(struct root *root, struct ncref_error *err)
{
    if (root->release || root->ancestors)
        return NC_NOERR;
    root->ancestors = ncref_json_new_array();
    char *location = strdup(root->store->location);
    int status = location && root->ancestors ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    while (status == NC_NOERR && !root->release && go_up(location)) {
        struct ncref_item *attributes = NULL;
        status = fetch_group(root->store->settings, location, &attributes, err);
        if (!ncref_json_push(root->ancestors, attributes))
            break;
        root->release = writing_release(attributes);
    }
    free(location);
    return status;
}

static bool was_written_before(const struct root *root, const char *release)
{
    return root->release && strverscmp(root->release, release) < 0;
}

/* Without annotations, NCZarr's .zarray is known only by the order of its members, which neither
 * the specification nor zarr-python has. */
static bool has_nczarr_order(const struct ncref_item *metadata)
{
    static const char *const names[] = {"zarr_format", "shape", "dtype",      "chunks",
                                        "fill_value",  "order", "compressor", "filters"};
    const struct ncref_item *member = metadata->first;
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++, member = member->next)
        if (!member || strcmp(member->name, names[i]) != 0)
            return false;
    return true;
}

static bool is_from_nczarr(const struct correction *correction)
{
    return correction->root->release || ncref_annotation(correction->node, NCREF_NCZARR_ARRAY) ||
           has_nczarr_order(correction->node->metadata);
}

/* Before 4.9.3, NCZarr declares a byte order without swapping any bytes. Before 4.9.1, it declares
 * char as a UTF-32 character. */
static int correct_dtype(struct correction *correction, struct ncref_error *err)
{
    struct root *root = correction->root;
    const struct ncref_dtype *dtype = &correction->node->array->dtype;
    char *text = ncref_json_text(ncref_json_member(correction->node->metadata, "dtype"));
    bool has_old_annotation =
        ncref_json_member_in_any_case(correction->node->metadata, NCREF_NCZARR_ARRAY) != NULL;
    bool has_oldest_annotation =
        ncref_json_member(correction->node->metadata, "_NCZARR_ARRAY") != NULL;
    if (!text)
        return NC_NOERR;
    bool is_big_endian = dtype->big_endian && dtype->size > 1 && ncref_dtype_is_number(dtype);
    bool is_utf32_char = strcmp(text, "<U1") == 0;
    if ((is_big_endian || is_utf32_char) &&
        !ncref_annotation(correction->node, NCREF_NCZARR_ARRAY) &&
        has_nczarr_order(correction->node->metadata)) {
        NCREF_TRY(seek_root(root, err));
        if (!root->release)
            return NCREF_FAIL(
                err, NCREF_EBROKEN,
                "what NCZarr means by the type \"%s\" depends on its release, which "
                "only _NCProperties at the store's root tells, and that was not found",
                text);
    }
    if (is_big_endian && (has_old_annotation || was_written_before(root, "4.9.3"))) {
        text[0] = '<';
        correction->is_changed = true;
    }
    if (is_utf32_char && (has_oldest_annotation || was_written_before(root, "4.9.1"))) {
        text[0] = '>';
        text[1] = 'S';
        correction->is_changed = true;
    }
    return NC_NOERR;
}

/* NCZarr writes the fill of text as it writes the attribute: not in base64, and a digit bare. */
static int correct_fill(struct correction *correction, struct ncref_error *err)
{
    const struct ncref_item *fill = ncref_json_member(correction->node->metadata, "fill_value");
    const struct ncref_item *attribute =
        ncref_json_member(correction->node->attributes, "_FillValue");
    const char *dtype = ncref_json_member_text(correction->node->metadata, "dtype");
    if (!dtype || !strchr(dtype, 'S') || !fill || fill->text_size == 0 || !attribute ||
        !ncref_json_equal(fill, attribute) || !is_from_nczarr(correction))
        return NC_NOERR;
    struct ncref_buf encoded = {0};
    ncref_base64_encode(fill->text, fill->text_size, &encoded);
    bool is_set = !encoded.failed && ncref_json_set(correction->node->metadata, "fill_value",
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

/* The annotation of a dimension's group, or null. A path such as "/g/y" starts at the root. */
static const struct ncref_item *group_annotation(const struct root *root, const char *path)
{
    for (int level = ncref_json_count(root->ancestors); level > 0; level--) {
        path = strchr(path + 1, '/');
        if (!path)
            return ncref_json_member_in_any_case(ncref_json_at(root->ancestors, level - 1),
                                                 NCREF_NCZARR_GROUP);
    }
    const char *slash = strrchr(path, '/');
    const struct ncref_map_entry *group = ncref_map_find(
        &root->store->nodes, path + 1, slash > path ? (size_t)(slash - path) - 1 : 0);
    return group ? ncref_annotation(group->value, NCREF_NCZARR_GROUP) : NULL;
}

/* Only 4.9.3 and later have unlimited dimensions, and only their annotations say which. */
static bool has_fixed_rows(const struct correction *correction)
{
    if (ncref_json_member_in_any_case(correction->node->metadata, NCREF_NCZARR_ARRAY) ||
        was_written_before(correction->root, "4.9.3"))
        return true;
    const struct ncref_item *annotation = ncref_annotation(correction->node, NCREF_NCZARR_ARRAY);
    const char *path = ncref_json_text(ncref_json_at(
        ncref_json_member(annotation, "dimension_references"), correction->node->array->rank - 1));
    if (!path || *path != '/' || !correction->root->release)
        return false;
    const struct ncref_item *dimension =
        ncref_json_member(ncref_json_member(group_annotation(correction->root, path), "dimensions"),
                          strrchr(path, '/') + 1);
    return dimension && !ncref_json_member(dimension, "unlimited");
}

/* NCZarr records what the user asked for, and works out the rest from the variable. */
static bool szip_values(const struct correction *correction, const struct ncref_item *codec,
                        unsigned *values)
{
    const struct ncref_layout *array = correction->node->array;
    uint64_t mask = 0;
    uint64_t block = 0;
    if (!ncref_json_to_uint64(ncref_json_member(codec, "mask"), &mask) || mask > UINT16_MAX ||
        !ncref_json_to_uint64(ncref_json_member(codec, "pixels-per-block"), &block) ||
        block > UINT16_MAX || array->rank == 0)
        return false;
    uint64_t row = array->shape[array->rank - 1];
    /* A chunk's scanline follows the length that the row had when the chunk was written. */
    if (row >= block && !has_fixed_rows(correction))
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
    unsigned values[4] = {type_size(&correction->node->array->dtype)};
    struct ncref_hdf5_filter filter = {.values = values, .value_count = NCREF_COUNT_OF(values)};
    bool is_szip = id && strcmp(id, "szip") == 0;
    if (is_szip)
        NCREF_TRY(seek_root(correction->root, err));
    if (id && strcmp(id, "shuffle") == 0 && shuffles_by_type(correction, codec))
        filter.id = NCREF_HDF5_SHUFFLE;
    else if (is_szip && szip_values(correction, codec, values))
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

/* Paths of dimensions start at the root. Below it they would lead to other dimensions of the same
 * name, so only the names are kept. */
static void correct_dimensions(const struct correction *correction)
{
    const struct ncref_node *top = ncref_store_node_at(correction->root->store, 0);
    if (!ncref_annotation(top, NCREF_NCZARR_GROUP) ||
        ncref_annotation(top, NCREF_NCZARR_SUPERBLOCK) || writing_release(top->attributes))
        return;
    const struct ncref_item *paths = ncref_json_member(
        ncref_annotation(correction->node, NCREF_NCZARR_ARRAY), "dimension_references");
    struct ncref_item *path = NULL;
    NCREF_JSON_EACH (path, paths) {
        const char *slash = ncref_json_is_string(path) ? strrchr(path->text, '/') : NULL;
        if (slash) {
            path->text_size = strlen(slash + 1);
            memmove(path->text, slash + 1, path->text_size + 1);
        }
    }
}

static int correct_array(struct root *root, struct ncref_node *node, struct ncref_error *err)
{
    struct correction correction = {.root = root, .node = node};
    NCREF_TRY(correct_dtype(&correction, err));
    NCREF_TRY(correct_fill(&correction, err));
    const struct ncref_item *filters = ncref_json_member(node->metadata, "filters");
    struct ncref_item *filter = NULL;
    NCREF_JSON_EACH (filter, filters)
        NCREF_TRY(correct_codec(&correction, filter, err));
    NCREF_TRY(correct_codec(&correction, ncref_json_member(node->metadata, "compressor"), err));
    correct_dimensions(&correction);
    return correction.is_changed ? ncref_node_parse_array(node, err) : NC_NOERR;
}

int ncref_nczarr_correct(struct ncref_store *store, struct ncref_error *err)
{
    struct root root = {.store = store,
                        .release = writing_release(ncref_store_node_at(store, 0)->attributes)};
    int status = NC_NOERR;
    for (size_t i = 0; i < store->nodes.count && status == NC_NOERR; i++) {
        struct ncref_node *node = ncref_store_node_at(store, i);
        if (node->array)
            status = correct_array(&root, node, err);
    }
    ncref_json_free(root.ancestors);
    return status;
}

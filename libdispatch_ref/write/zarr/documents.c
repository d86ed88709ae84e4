#include "write/zarr/documents.h"

#include "sources/zarr/annotations.h"

#include <stdlib.h>
#include <string.h>

void ncref_documents_reset(struct ncref_documents *documents)
{
    free(documents->path);
    ncref_json_free(documents->metadata);
    ncref_json_free(documents->attributes);
    *documents = (struct ncref_documents){0};
}

static int set_path(const struct ncref_group *parent, const char *name,
                    struct ncref_documents *documents, struct ncref_error *err)
{
    if (parent && !ncref_name_fits_key(name))
        return NCREF_FAIL(err, NC_EBADNAME, "Zarr cannot hold the name \"%s\"", name);
    documents->path = parent ? ncref_member_path(parent, name) : strdup("");
    return documents->path ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static struct ncref_item *names_in(const struct ncref_map *members)
{
    struct ncref_item *names = ncref_json_new_array();
    for (size_t i = 0; i < members->count; i++)
        names = ncref_json_pushed(names, ncref_json_new_string(members->entries[i].key));
    return names;
}

static struct ncref_item *group_note(const struct ncref_group *group)
{
    struct ncref_item *dims = ncref_json_new_object();
    for (size_t i = 0; i < group->dims.count; i++) {
        const struct ncref_dim *dim = group->dims.entries[i].value;
        struct ncref_item *size = ncref_json_new_uint64(dim->length);
        if (dim->is_unlimited)
            size = ncref_json_with(ncref_json_pair("size", size), "unlimited",
                                   ncref_json_new_int64(1));
        dims = ncref_json_with(dims, dim->name, size);
    }
    struct ncref_item *note =
        ncref_json_with(ncref_json_pair("dimensions", dims), "arrays", names_in(&group->vars));
    return ncref_json_with(note, "groups", names_in(&group->groups));
}

struct ncref_item *ncref_export_node(int zarr_format, const char *node_type)
{
    struct ncref_item *metadata = ncref_json_pair("zarr_format", ncref_json_new_int64(zarr_format));
    return zarr_format == 3
               ? ncref_json_with(metadata, "node_type", ncref_json_new_string(node_type))
               : metadata;
}

static struct ncref_item *dimension_names(const struct ncref_var *var, bool with_paths)
{
    struct ncref_item *names = ncref_json_new_array();
    for (int axis = 0; axis < var->rank; axis++) {
        const struct ncref_dim *dim = var->dims[axis];
        char *name = ncref_format("%s%s%s", with_paths ? dim->group->path : "",
                                  with_paths && dim->group->parent ? "/" : "", dim->name);
        names = ncref_json_pushed(names, name ? ncref_json_new_string(name) : NULL);
        free(name);
    }
    return names;
}

/* xarray masks whatever v2's fill_value is, so that is the _FillValue. Without one it is null,
 * which Python reads as zeros, unless absent chunks need something else. */
static bool choose_v2_fill(const struct ncref_var *var, const struct ncref_zarr_layout *layout,
                           union ncref_value *fill)
{
    static char empty[] = "";
    const struct ncref_attr *attr = ncref_attrs_find(&var->attrs, "_FillValue");
    *fill = ncref_var_fill(var);
    if (attr && attr->type == var->type && attr->length == 1)
        return true;
    union ncref_value zero = {.text = var->type == NC_STRING ? empty : NULL};
    if (layout->absent)
        *fill = *layout->absent;
    return layout->absent && !ncref_value_equals(var->type, fill, &zero);
}

static struct ncref_item *fill_value(nc_type type, const union ncref_value *fill,
                                     const struct ncref_dtype *dtype)
{
    if (type == NC_CHAR)
        return ncref_export_base64(fill->bytes, fill->bytes[0] != 0);
    if (type == NC_STRING)
        return dtype->kind == NCREF_KIND_BYTES ? ncref_export_base64(fill->text, strlen(fill->text))
                                               : ncref_json_new_string(fill->text);
    return ncref_export_number(type, fill, true);
}

/* Adds `filters` and `compressor`. */
static struct ncref_item *with_v2_codecs(struct ncref_item *metadata, bool is_vlen,
                                         const struct ncref_zarr_layout *layout)
{
    const struct ncref_item *compressor = NULL;
    struct ncref_item *filters = ncref_json_new_array();
    if (is_vlen)
        filters =
            ncref_json_pushed(filters, ncref_json_pair("id", ncref_json_new_string("vlen-utf8")));
    const struct ncref_item *codec;
    NCREF_JSON_EACH (codec, layout->codecs) {
        if (layout->has_compressor && !codec->next)
            compressor = codec;
        else
            filters = ncref_json_pushed(filters, ncref_json_copy(codec));
    }
    if (filters && !filters->first)
        filters->kind = NCREF_ITEM_NULL;
    return ncref_json_with(ncref_json_with(metadata, "filters", filters), "compressor",
                           compressor ? ncref_json_copy(compressor) : ncref_json_new_null());
}

static struct ncref_item *extension(const char *name, const char *key, struct ncref_item *value)
{
    return ncref_export_extension(name, ncref_json_pair(key, value));
}

/* Starts a list of v3 codecs with the one that turns elements into bytes. */
static struct ncref_item *new_v3_codecs(bool is_vlen, bool big_endian)
{
    return ncref_json_pushed(
        ncref_json_new_array(),
        is_vlen
            ? ncref_export_extension("vlen-utf8", ncref_json_new_object())
            : extension("bytes", "endian", ncref_json_new_string(big_endian ? "big" : "little")));
}

static struct ncref_item *v3_codecs(const struct ncref_zarr_layout *layout, int rank, bool is_vlen)
{
    struct ncref_item *codecs = new_v3_codecs(is_vlen, layout->big_endian);
    const struct ncref_item *codec;
    NCREF_JSON_EACH (codec, layout->codecs)
        codecs = ncref_json_pushed(codecs, ncref_json_copy(codec));
    if (!layout->shard)
        return codecs;
    struct ncref_item *checksum = ncref_json_pair("name", ncref_json_new_string("crc32c"));
    struct ncref_item *sharding =
        ncref_json_pair("chunk_shape", ncref_export_lengths(layout->chunk, rank, 1));
    sharding = ncref_json_with(sharding, "codecs", codecs);
    sharding = ncref_json_with(sharding, "index_codecs",
                               ncref_json_pushed(new_v3_codecs(false, false), checksum));
    sharding = ncref_json_with(sharding, "index_location", ncref_json_new_string("end"));
    return ncref_json_pushed(ncref_json_new_array(),
                             ncref_export_extension("sharding_indexed", sharding));
}

struct ncref_item *ncref_export_array_metadata(const struct ncref_zarr_layout *layout, int rank,
                                               bool is_vlen, struct ncref_item *type,
                                               struct ncref_item *fill)
{
    const uint64_t *object = layout->shard ? layout->shard : layout->chunk;
    struct ncref_item *chunk = ncref_export_lengths(object ? object : layout->shape, rank, 1);
    struct ncref_item *metadata =
        ncref_json_with(ncref_export_node(layout->zarr_format, "array"), "shape",
                        ncref_export_lengths(layout->shape, rank, 0));
    if (layout->zarr_format == 3) {
        metadata =
            ncref_json_with(metadata, "chunk_grid", extension("regular", "chunk_shape", chunk));
        metadata = ncref_json_with(metadata, "data_type", type);
        metadata = ncref_json_with(metadata, "chunk_key_encoding",
                                   extension("default", "separator", ncref_json_new_string("/")));
        metadata = ncref_json_with(metadata, "fill_value", fill);
        return ncref_json_with(metadata, "codecs", v3_codecs(layout, rank, is_vlen));
    }
    metadata = ncref_json_with(metadata, "chunks", chunk);
    metadata = ncref_json_with(metadata, "dtype", type);
    metadata = ncref_json_with(metadata, "fill_value", fill);
    metadata =
        ncref_json_with(metadata, "order", ncref_json_new_string(layout->is_order_f ? "F" : "C"));
    return with_v2_codecs(metadata, is_vlen, layout);
}

static struct ncref_item *var_metadata(const struct ncref_var *var, struct ncref_zarr_layout layout)
{
    layout.shape = layout.shape ? layout.shape : var->shape;
    bool is_vlen = var->type == NC_STRING && !layout.dtype;
    union ncref_value fill = layout.absent ? *layout.absent : ncref_var_fill(var);
    struct ncref_dtype dtype =
        layout.dtype ? *layout.dtype : ncref_dtype_of(var->type, layout.big_endian);
    bool has_fill = layout.zarr_format == 3 || choose_v2_fill(var, &layout, &fill);
    return ncref_export_array_metadata(
        &layout, var->rank, is_vlen, ncref_export_dtype(&dtype, layout.zarr_format),
        has_fill ? fill_value(var->type, &fill, &dtype) : ncref_json_new_null());
}

static struct ncref_item *array_note(const struct ncref_var *var,
                                     const struct ncref_zarr_layout *layout)
{
    struct ncref_item *note = ncref_json_pair("dimension_references", dimension_names(var, true));
    if (var->rank == 0)
        note = ncref_json_with(note, "scalar", ncref_json_new_int64(1));
    note = ncref_json_with(note, "storage", ncref_json_new_string("chunked"));

    const union ncref_value *absent = layout->absent;
    union ncref_value fill;
    if (layout->zarr_format != 2 || !absent ||
        (choose_v2_fill(var, layout, &fill) && ncref_value_equals(var->type, &fill, absent)))
        return note;
    return ncref_json_with(
        note, "absent",
        var->type == NC_STRING
            ? ncref_json_new_string(absent->text)
            : ncref_export_number(var->type == NC_CHAR ? NC_UBYTE : var->type, absent, true));
}

static struct ncref_item *member_notes(const struct ncref_group *group)
{
    struct ncref_item *all = ncref_json_new_object();
    for (size_t i = 0; i < group->vars.count; i++) {
        const struct ncref_var *var = group->vars.entries[i].value;
        struct ncref_item *attributes = ncref_export_attrs(&var->attrs, var, 3);
        struct ncref_item *types = ncref_json_take_member(attributes, NCREF_NCZARR_ATTR);
        ncref_json_free(attributes);
        struct ncref_item *notes =
            ncref_json_with(ncref_json_pair(NCREF_NCZARR_ATTR, types), NCREF_NCZARR_ARRAY,
                            array_note(var, &(struct ncref_zarr_layout){.zarr_format = 3}));
        all = ncref_json_with(all, var->name, notes);
    }
    return all;
}

int ncref_export_group(const struct ncref_group *group, int zarr_format,
                       struct ncref_documents *documents, struct ncref_error *err)
{
    NCREF_TRY(set_path(group->parent, group->name, documents, err));
    documents->metadata = ncref_export_node(zarr_format, "group");
    struct ncref_item *attributes = documents->attributes =
        ncref_export_attrs(&group->attrs, NULL, zarr_format);
    bool ok = documents->metadata &&
              ncref_json_put(attributes, NCREF_NCZARR_GROUP, group_note(group)) &&
              (zarr_format == 2 ||
               ncref_json_put(attributes, NCREF_MEMBER_ANNOTATIONS, member_notes(group))) &&
              (group->parent ||
               ncref_json_put(attributes, NCREF_NCZARR_SUPERBLOCK,
                              ncref_json_pair("version", ncref_json_new_string("2.0.0"))));
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_export_var(const struct ncref_var *var, const struct ncref_zarr_layout *layout,
                     struct ncref_documents *documents, struct ncref_error *err)
{
    NCREF_TRY(set_path(var->group, var->name, documents, err));
    documents->metadata = var_metadata(var, *layout);
    struct ncref_item *attributes = documents->attributes =
        ncref_export_attrs(&var->attrs, var, layout->zarr_format);
    bool ok = documents->metadata && attributes;
    if (layout->zarr_format == 2) {
        ok = ok && ncref_json_put(attributes, NCREF_DIMENSION_NAMES, dimension_names(var, false)) &&
             ncref_json_put(attributes, NCREF_NCZARR_ARRAY, array_note(var, layout));
    } else {
        ok = ok &&
             ncref_json_put(documents->metadata, "dimension_names", dimension_names(var, false));
        ncref_json_remove_member(attributes, NCREF_NCZARR_ATTR); /* see member_notes */
    }
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static struct ncref_item *with_document(struct ncref_item *all, const char *path, const char *leaf,
                                        struct ncref_item *document)
{
    char *key = ncref_key_in(path, leaf);
    if (!key)
        ncref_json_free(document);
    all = ncref_json_with(all, key, key ? document : NULL);
    free(key);
    return all;
}

struct ncref_item *ncref_with_documents(struct ncref_item *all, struct ncref_documents *documents)
{
    struct ncref_documents node = *documents;
    documents->metadata = documents->attributes = NULL;
    if (ncref_json_member(node.metadata, "node_type"))
        return with_document(all, node.path, "zarr.json",
                             ncref_json_with(node.metadata, "attributes", node.attributes));
    const char *leaf = ncref_json_member(node.metadata, "shape") ? ".zarray" : ".zgroup";
    all = with_document(all, node.path, leaf, node.metadata);
    return with_document(all, node.path, ".zattrs", node.attributes);
}

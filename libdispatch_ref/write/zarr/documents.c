#include "write/zarr/documents.h"

#include "base/json_tree.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"
#include "write/zarr/attrs.h"

#include <stdio.h>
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
    documents->path =
        parent ? ncref_format("%s%s%s", parent->path + 1, parent->parent ? "/" : "", name)
               : strdup("");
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

static struct ncref_item *new_metadata(int zarr_format, const char *node_type)
{
    struct ncref_item *metadata = ncref_json_pair("zarr_format", ncref_json_new_int64(zarr_format));
    return zarr_format == 3
               ? ncref_json_with(metadata, "node_type", ncref_json_new_string(node_type))
               : metadata;
}

struct ncref_item *ncref_export_group_metadata(int zarr_format)
{
    return new_metadata(zarr_format, "group");
}

static struct ncref_item *extents(const uint64_t *values, int rank, uint64_t least)
{
    struct ncref_item *list = ncref_json_new_array();
    for (int axis = 0; axis < rank; axis++)
        list = ncref_json_pushed(list, ncref_json_new_uint64(ncref_max(values[axis], least)));
    return list;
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
    if (ncref_json_is_array(layout->dtype))
        return false;
    const struct ncref_attr *attr = ncref_attrs_find(&var->attrs, "_FillValue");
    *fill = ncref_var_fill(var);
    if (attr && attr->type == var->type && attr->length == 1)
        return true;
    union ncref_value zero = {.text = var->type == NC_STRING ? empty : NULL};
    if (layout->absent)
        *fill = *layout->absent;
    return layout->absent && !ncref_value_equals(var->type, fill, &zero);
}

static struct ncref_item *fill_value(nc_type type, const union ncref_value *fill, const char *dtype)
{
    if (type == NC_CHAR)
        return ncref_export_base64(fill->bytes, fill->bytes[0] != 0);
    if (type == NC_STRING)
        return dtype && strchr(dtype, 'S') ? ncref_export_base64(fill->text, strlen(fill->text))
                                           : ncref_json_new_string(fill->text);
    if (dtype && strchr(dtype, 'b'))
        return ncref_json_new_bool(fill->bytes[0] != 0);
    return ncref_export_number(type, fill, true);
}

static struct ncref_item *v2_dtype(nc_type type, const struct ncref_zarr_layout *layout)
{
    if (layout->dtype)
        return ncref_json_copy(layout->dtype);
    if (type == NC_CHAR || type == NC_STRING)
        return ncref_json_new_string(type == NC_CHAR ? "|S1" : "|O");
    char spelling[8];
    snprintf(spelling, sizeof spelling, "%s", ncref_note_spelling(type));
    if (layout->big_endian && spelling[0] == '<')
        spelling[0] = '>';
    return ncref_json_new_string(spelling);
}

static struct ncref_item *v2_filters(bool is_vlen, const struct ncref_zarr_layout *layout)
{
    if (!is_vlen && ncref_json_count(layout->codecs) == 0)
        return ncref_json_new_null();
    struct ncref_item *filters = ncref_json_new_array();
    if (is_vlen)
        filters =
            ncref_json_pushed(filters, ncref_json_pair("id", ncref_json_new_string("vlen-utf8")));
    const struct ncref_item *codec;
    NCREF_JSON_EACH (codec, layout->codecs)
        filters = ncref_json_pushed(filters, ncref_json_copy(codec));
    return filters;
}

struct ncref_item *ncref_export_extension(const char *name, struct ncref_item *configuration)
{
    return ncref_json_with(ncref_json_pair("name", ncref_json_new_string(name)), "configuration",
                           configuration);
}

static struct ncref_item *extension(const char *name, const char *key, struct ncref_item *value)
{
    return ncref_export_extension(name, ncref_json_pair(key, value));
}

struct ncref_item *ncref_export_bytes_codec(bool is_text, bool big_endian)
{
    return is_text
               ? ncref_export_extension("vlen-utf8", ncref_json_new_object())
               : extension("bytes", "endian", ncref_json_new_string(big_endian ? "big" : "little"));
}

static struct ncref_item *v3_data_type(nc_type type)
{
    static const char *const names[] = {"",        "int8",    "",      "int16",  "int32",
                                        "float32", "float64", "uint8", "uint16", "uint32",
                                        "int64",   "uint64",  "string"};
    if (type == NC_CHAR)
        return extension("null_terminated_bytes", "length_bytes", ncref_json_new_int64(1));
    return ncref_json_new_string(names[type]);
}

static struct ncref_item *v3_codecs(bool is_vlen, const struct ncref_zarr_layout *layout)
{
    if (layout->codecs)
        return ncref_json_copy(layout->codecs);
    struct ncref_item *codec = ncref_export_bytes_codec(is_vlen, layout->big_endian);
    return ncref_json_pushed(ncref_json_new_array(), codec);
}

struct ncref_item *ncref_export_array_metadata(const struct ncref_zarr_layout *layout, int rank,
                                               bool is_vlen, struct ncref_item *type,
                                               struct ncref_item *fill)
{
    struct ncref_item *chunk = extents(layout->chunk ? layout->chunk : layout->shape, rank, 1);
    struct ncref_item *metadata = ncref_json_with(new_metadata(layout->zarr_format, "array"),
                                                  "shape", extents(layout->shape, rank, 0));
    if (layout->zarr_format == 3) {
        metadata =
            ncref_json_with(metadata, "chunk_grid", extension("regular", "chunk_shape", chunk));
        metadata = ncref_json_with(metadata, "data_type", type);
        metadata = ncref_json_with(metadata, "chunk_key_encoding",
                                   extension("default", "separator", ncref_json_new_string("/")));
        metadata = ncref_json_with(metadata, "fill_value", fill);
        return ncref_json_with(metadata, "codecs", v3_codecs(is_vlen, layout));
    }
    metadata = ncref_json_with(metadata, "chunks", chunk);
    metadata = ncref_json_with(metadata, "dtype", type);
    metadata = ncref_json_with(metadata, "fill_value", fill);
    metadata =
        ncref_json_with(metadata, "order", ncref_json_new_string(layout->is_order_f ? "F" : "C"));
    metadata = ncref_json_with(metadata, "filters", v2_filters(is_vlen, layout));
    return ncref_json_with(metadata, "compressor",
                           layout->compressor ? ncref_json_copy(layout->compressor)
                                              : ncref_json_new_null());
}

static struct ncref_item *var_metadata(const struct ncref_var *var, struct ncref_zarr_layout layout)
{
    layout.shape = layout.shape ? layout.shape : var->shape;
    bool is_vlen = var->type == NC_STRING && !layout.dtype;
    union ncref_value fill = layout.absent ? *layout.absent : ncref_var_fill(var);
    if (layout.zarr_format == 3)
        return ncref_json_with(ncref_export_array_metadata(&layout, var->rank, is_vlen,
                                                           v3_data_type(var->type),
                                                           fill_value(var->type, &fill, NULL)),
                               "dimension_names", dimension_names(var, false));
    bool has_fill = choose_v2_fill(var, &layout, &fill);
    return ncref_export_array_metadata(
        &layout, var->rank, is_vlen, v2_dtype(var->type, &layout),
        has_fill ? fill_value(var->type, &fill, ncref_json_text(layout.dtype))
                 : ncref_json_new_null());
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
        struct ncref_item *attributes = ncref_json_new_object();
        struct ncref_item *types = ncref_export_attrs(&var->attrs, var, 3, attributes)
                                       ? ncref_json_take_member(attributes, NCREF_ATTR_NOTE)
                                       : NULL;
        ncref_json_free(attributes);
        struct ncref_item *notes =
            ncref_json_with(ncref_json_pair(NCREF_ATTR_NOTE, types), NCREF_ARRAY_NOTE,
                            array_note(var, &(struct ncref_zarr_layout){.zarr_format = 3}));
        all = ncref_json_with(all, var->name, notes);
    }
    return all;
}

int ncref_export_group(const struct ncref_group *group, int zarr_format,
                       struct ncref_documents *documents, struct ncref_error *err)
{
    NCREF_TRY(set_path(group->parent, group->name, documents, err));
    documents->metadata = ncref_export_group_metadata(zarr_format);
    struct ncref_item *attributes = documents->attributes = ncref_json_new_object();
    bool ok =
        documents->metadata && ncref_export_attrs(&group->attrs, NULL, zarr_format, attributes) &&
        ncref_json_put(attributes, NCREF_GROUP_NOTE, group_note(group)) &&
        (zarr_format == 2 || ncref_json_put(attributes, NCREF_MEMBER_NOTES, member_notes(group))) &&
        (group->parent ||
         ncref_json_put(attributes, "_nczarr_superblock",
                        ncref_json_pair("version", ncref_json_new_string("2.0.0"))));
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_export_var(const struct ncref_var *var, const struct ncref_zarr_layout *layout,
                     struct ncref_documents *documents, struct ncref_error *err)
{
    NCREF_TRY(set_path(var->group, var->name, documents, err));
    documents->metadata = var_metadata(var, *layout);
    struct ncref_item *attributes = documents->attributes = ncref_json_new_object();
    bool ok = documents->metadata &&
              ncref_export_attrs(&var->attrs, var, layout->zarr_format, attributes);
    if (layout->zarr_format == 2)
        ok = ok && ncref_json_put(attributes, NCREF_DIMENSION_NAMES, dimension_names(var, false)) &&
             ncref_json_put(attributes, NCREF_ARRAY_NOTE, array_note(var, layout));
    else
        ncref_json_remove_member(attributes, NCREF_ATTR_NOTE); /* see member_notes */
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int store_document(struct ncref_store *store, const char *path, const char *leaf,
                          struct ncref_item **document, struct ncref_error *err)
{
    char *key = ncref_format("%s%s%s", path, *path ? "/" : "", leaf);
    if (!key)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_store_add_metadata(store, key, *document, err);
    *document = NULL;
    free(key);
    return status;
}

static int store_documents(struct ncref_documents *documents, struct ncref_store *store,
                           struct ncref_error *err)
{
    struct ncref_item **metadata = &documents->metadata;
    if (ncref_json_member(*metadata, "node_type")) {
        struct ncref_item *attributes = documents->attributes;
        documents->attributes = NULL;
        if (!ncref_json_put(*metadata, "attributes", attributes))
            return NCREF_FAIL_MEMORY(err);
        return store_document(store, documents->path, "zarr.json", metadata, err);
    }
    const char *leaf = ncref_json_member(*metadata, "shape") ? ".zarray" : ".zgroup";
    NCREF_TRY(store_document(store, documents->path, leaf, metadata, err));
    return store_document(store, documents->path, ".zattrs", &documents->attributes, err);
}

int ncref_documents_store(struct ncref_documents *documents, struct ncref_store *store,
                          const struct ncref_node **node, struct ncref_error *err)
{
    int status = store_documents(documents, store, err);
    if (status == NC_NOERR && node)
        *node = ncref_map_get(&store->nodes, documents->path);
    ncref_documents_reset(documents);
    return status;
}

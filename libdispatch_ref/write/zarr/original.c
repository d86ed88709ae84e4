/* Documents from those of the source, for what netCDF's terms cannot say. */
#include "write/zarr/documents.h"

#include "base/base64.h"
#include "model/names.h"
#include "plugins/numbers.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>
#include <string.h>

#define FILL_ATTR "_FillValue"

int ncref_original_restore_nested(const struct ncref_dataset *source,
                                  const struct ncref_attrs *attrs,
                                  struct ncref_documents *documents, struct ncref_error *err)
{
    const struct ncref_node *node =
        source->store ? ncref_map_get(&source->store->nodes, documents->path) : NULL;
    const struct ncref_item *stored =
        node && ncref_json_is_object(node->attributes) ? node->attributes : NULL;
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, stored) {
        if (ncref_json_is_string(item) || ncref_json_is_number(item))
            continue;
        const struct ncref_attr *attr = ncref_attrs_find(attrs, item->name);
        if (attr && attr->type == NC_CHAR &&
            !ncref_json_set(documents->attributes, item->name, ncref_json_copy(item)))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

bool ncref_is_plain_zarr(const struct ncref_dataset *source)
{
    bool is_plain = source->store && source->holds_chunks;
    for (size_t i = 0; is_plain && i < source->store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(source->store, i);
        is_plain = !ncref_annotation(node, NCREF_NCZARR_GROUP) &&
                   !ncref_json_member(node->attributes, NCREF_SEGMENTS);
    }
    return is_plain;
}

/* Takes `metadata` over. False without memory. */
static bool start_documents(const struct ncref_node *node, struct ncref_item *metadata,
                            struct ncref_documents *documents)
{
    documents->path = strdup(node->path);
    documents->metadata = metadata;
    documents->attributes = ncref_json_is_object(node->attributes)
                                ? ncref_json_copy(node->attributes)
                                : ncref_json_new_object();
    return documents->path && metadata && documents->attributes;
}

int ncref_original_group(const struct ncref_node *node, int zarr_format,
                         struct ncref_documents *documents, struct ncref_error *err)
{
    return start_documents(node, ncref_export_node(zarr_format, "group"), documents)
               ? NC_NOERR
               : NCREF_FAIL_MEMORY(err);
}

/* v2 has the names of dimensions in an attribute, which cannot leave an axis out. */
static bool move_dim_names(const struct ncref_node *node, int zarr_format,
                           struct ncref_documents *documents)
{
    const struct ncref_item *names = ncref_json_member(node->metadata, "dimension_names");
    if (node->array->zarr_format == 2)
        names = ncref_json_member(node->attributes, NCREF_DIMENSION_NAMES);
    int rank = node->array->rank;
    bool has_names = ncref_json_is_array(names) && ncref_json_count(names) == rank;
    if (zarr_format == 3) {
        if (has_names && node->array->zarr_format == 2)
            ncref_json_remove_member(documents->attributes, NCREF_DIMENSION_NAMES);
        return !has_names ||
               ncref_json_put(documents->metadata, "dimension_names", ncref_json_copy(names));
    }
    if (node->array->zarr_format == 2 || (!has_names && rank > 0))
        return true;
    struct ncref_item *list = ncref_json_new_array();
    for (int axis = 0; axis < rank; axis++) {
        const char *name = ncref_json_text(ncref_json_at(names, axis));
        struct ncref_name made_up =
            ncref_name_numbered(NCREF_ANONYMOUS_DIM, node->array->shape[axis]);
        list = ncref_json_pushed(list, ncref_json_new_string(name ? name : made_up.text));
    }
    return ncref_json_set(documents->attributes, NCREF_DIMENSION_NAMES, list);
}

static bool set_mask(const struct ncref_var *var, const struct ncref_attr *mask,
                     struct ncref_item *attributes)
{
    struct ncref_attr only = *mask;
    struct ncref_item *all =
        ncref_export_attrs(&(struct ncref_attrs){.items = &only, .count = 1}, var, 3);
    bool ok = all != NULL;
    struct ncref_item *spelled = ncref_json_take_member(all, FILL_ATTR);
    ncref_json_free(all);
    if (spelled)
        return ncref_json_set(attributes, FILL_ATTR, spelled);
    ncref_json_remove_member(attributes, FILL_ATTR);
    return ok;
}

/* xarray spells each part of a complex mask as the bytes of a double, in base64. */
static struct ncref_item *encode_complex_mask(const struct ncref_item *fill)
{
    struct ncref_item *mask = ncref_json_new_array();
    const struct ncref_item *part;
    NCREF_JSON_EACH (part, fill) {
        double value = ncref_strtod(part->text, NULL);
        mask = ncref_json_pushed(mask, ncref_export_base64(&value, sizeof value));
    }
    return mask;
}

static bool decode_complex_mask(const struct ncref_item *mask, double parts[2])
{
    bool ok = ncref_json_is_array(mask) && ncref_json_count(mask) == 2;
    for (int i = 0; ok && i < 2; i++) {
        const char *text = ncref_json_text(ncref_json_at(mask, i));
        struct ncref_buf bytes = {0};
        ok = text && ncref_base64_decode(text, strlen(text), &bytes) && bytes.size == sizeof *parts;
        if (ok)
            memcpy(&parts[i], bytes.data, bytes.size);
        ncref_buf_reset(&bytes);
    }
    return ok;
}

/* The variable's _FillValue, if the array holds plain numbers. */
static const struct ncref_attr *mask_of(const struct ncref_node *node, const struct ncref_var *var)
{
    enum ncref_kind kind = node->array->dtype.kind;
    bool is_number = kind == NCREF_KIND_INT || kind == NCREF_KIND_UINT || kind == NCREF_KIND_FLOAT;
    return var && is_number ? ncref_attrs_find(&var->attrs, FILL_ATTR) : NULL;
}

/* The value that marks data as missing is the fill_value in v2, and an attribute in v3. The only
 * records that change format are complex numbers. */
static bool move_mask_to_v3(const struct ncref_node *node, const struct ncref_var *var,
                            struct ncref_documents *documents)
{
    const struct ncref_attr *mask = mask_of(node, var);
    if (mask)
        return set_mask(var, mask, documents->attributes);
    if (node->array->dtype.kind != NCREF_KIND_STRUCT || !node->array->has_fill ||
        !ncref_json_member(node->attributes, NCREF_DIMENSION_NAMES))
        return true;
    const struct ncref_item *fill = ncref_json_member(documents->metadata, "fill_value");
    return ncref_json_set(documents->attributes, FILL_ATTR, encode_complex_mask(fill));
}

static bool move_mask_to_v2(const struct ncref_node *node, const struct ncref_var *var,
                            struct ncref_documents *documents)
{
    const struct ncref_attr *mask = mask_of(node, var);
    struct ncref_item *fill = NULL;
    double parts[2];
    if (mask) {
        fill = ncref_export_number(mask->type, mask->values, true);
    } else if (node->array->dtype.kind == NCREF_KIND_STRUCT &&
               decode_complex_mask(ncref_json_member(node->attributes, FILL_ATTR), parts)) {
        fill = ncref_json_new_array();
        for (int i = 0; i < 2; i++)
            fill = ncref_json_pushed(fill, ncref_export_number(NC_DOUBLE, &parts[i], true));
    } else {
        bool is_for_xarray =
            ncref_json_member(documents->attributes, NCREF_DIMENSION_NAMES) != NULL;
        return !is_for_xarray ||
               ncref_json_set(documents->metadata, "fill_value", ncref_json_new_null());
    }
    ncref_json_remove_member(documents->attributes, FILL_ATTR);
    return ncref_json_set(documents->metadata, "fill_value", fill);
}

/* v3 may give a float as a pattern of bits, which v2 cannot. `element` may be null for zero. */
static struct ncref_item *real_fill(const struct ncref_dtype *dtype, const char *element)
{
    double number = 0;
    if (element)
        ncref_numbers_cast((uint8_t *)&number, &ncref_float64, element, dtype, 1);
    return ncref_export_number(NC_DOUBLE, &number, true);
}

/* v2 may have quotes, "NaT" or null where v3 needs a bare number. */
static struct ncref_item *integer_fill(const struct ncref_dtype *dtype, const char *element)
{
    static const struct ncref_dtype int64 = {.kind = NCREF_KIND_INT, .size = sizeof(int64_t)};
    int64_t number = 0;
    if (element)
        ncref_numbers_cast(&number, &int64, element, dtype, 1);
    return dtype->kind == NCREF_KIND_UINT ? ncref_json_new_uint64((uint64_t)number)
                                          : ncref_json_new_int64(number);
}

/* The array's `fill_value` as the other format spells it. */
static struct ncref_item *converted_fill(const struct ncref_layout *array,
                                         const struct ncref_item *given)
{
    const struct ncref_dtype *dtype = &array->dtype;
    const char *fill = array->has_fill ? array->fill.data : NULL;
    switch (dtype->kind) {
    case NCREF_KIND_FLOAT:
        return real_fill(dtype, fill);
    case NCREF_KIND_STRUCT:
        return ncref_json_pushed(
            ncref_json_pushed(ncref_json_new_array(), real_fill(&dtype->fields[0].dtype, fill)),
            real_fill(&dtype->fields[1].dtype, fill ? fill + dtype->size / 2 : NULL));
    case NCREF_KIND_BOOL:
        return ncref_json_new_bool(fill && *fill);
    case NCREF_KIND_BYTES:
        return ncref_export_base64(fill ? fill : "", fill ? strnlen(fill, dtype->size) : 0);
    case NCREF_KIND_RAW:
        return ncref_export_base64(fill ? fill : "", fill ? dtype->size : 0);
    case NCREF_KIND_UTF32:
    case NCREF_KIND_VLEN:
        return ncref_json_is_string(given) ? ncref_json_copy(given) : ncref_json_new_string("");
    default:
        return integer_fill(dtype, fill);
    }
}

int ncref_original_array(const struct ncref_node *node, const struct ncref_var *var,
                         const struct ncref_zarr_layout *storage, struct ncref_documents *documents,
                         struct ncref_error *err)
{
    const struct ncref_layout *layout = node->array;
    int zarr_format = storage->zarr_format;
    bool converts = layout->zarr_format != zarr_format;
    bool is_vlen = layout->dtype.kind == NCREF_KIND_VLEN;
    const struct ncref_item *type =
        ncref_json_member(node->metadata, layout->zarr_format == 2 ? "dtype" : "data_type");
    const struct ncref_item *fill = ncref_json_member(node->metadata, "fill_value");
    /* A struct whose type is a mere name is a complex number. */
    if (converts && layout->dtype.kind == NCREF_KIND_STRUCT && !ncref_json_is_string(type))
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "an array of records can be copied only within its Zarr format; "
                          "use --zarr %d, or leave it out with --drop",
                          layout->zarr_format);
    struct ncref_item *metadata = ncref_export_array_metadata(
        storage, layout->rank, is_vlen,
        converts || is_vlen ? ncref_export_dtype(&layout->dtype, zarr_format)
                            : ncref_json_copy(type),
        converts ? converted_fill(layout, fill)
        : fill   ? ncref_json_copy(fill)
                 : ncref_json_new_null());
    bool ok =
        start_documents(node, metadata, documents) &&
        move_dim_names(node, zarr_format, documents) &&
        (!converts || (zarr_format == 3 ? move_mask_to_v3 : move_mask_to_v2)(node, var, documents));
    /* OME-Zarr 0.4 prescribes the separator. */
    if (ok && zarr_format == 2 && layout->zarr_format == 2 && layout->key_separator == '/')
        ok = ncref_json_put(metadata, "dimension_separator", ncref_json_new_string("/"));
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* netCDF attributes and values as JSON. */
#include "write/zarr/spelling.h"

#include "base/base64.h"
#include "base/utf8.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"

#include <math.h>
#include <string.h>

static double as_double(nc_type type, const void *value)
{
    double number;
    ncref_converter_for(NC_DOUBLE, type)(&number, 1, value, 1, 1);
    return number;
}

struct ncref_item *ncref_export_number(nc_type type, const void *value, bool is_strict)
{
    if (type == NC_FLOAT || type == NC_DOUBLE) {
        double real = as_double(type, value);
        if (is_strict && !isfinite(real))
            return ncref_json_new_string(isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
        return ncref_json_new_double(real);
    }
    int64_t small;
    if (ncref_converter_for(NC_INT64, type)(&small, 1, value, 1, 1) == NC_NOERR)
        return ncref_json_new_int64(small);
    return ncref_json_new_uint64((uint64_t)small);
}

/* Frees the text. */
static struct ncref_item *string_of(struct ncref_buf *text)
{
    struct ncref_item *item =
        text->failed ? NULL : ncref_json_new_string(text->data ? text->data : "");
    ncref_buf_reset(text);
    return item;
}

struct ncref_item *ncref_export_base64(const void *bytes, size_t size)
{
    struct ncref_buf text = {0};
    ncref_base64_encode(bytes, size, &text);
    return string_of(&text);
}

/* Text as netCDF4-python shows it: without NULs, and with U+FFFD for what is not UTF-8. */
static struct ncref_item *shown_text(const char *text, size_t size, bool *is_lossy)
{
    struct ncref_buf shown = {0};
    size_t start = 0;
    for (size_t at = 0; at < size;) {
        size_t step = text[at] ? ncref_utf8_size(text + at, size - at) : 0;
        if (step == 0) {
            ncref_buf_append(&shown, text + start, at - start);
            ncref_buf_puts(&shown, text[at] ? "\xEF\xBF\xBD" : "");
            *is_lossy = true;
            start = ++at;
        }
        at += step;
    }
    ncref_buf_append(&shown, text + start, size - start);
    return string_of(&shown);
}

/* JSON has one NaN, and netCDF has many. */
static bool is_odd_nan(nc_type type, const void *value)
{
    static const float usual_float = NAN;
    static const double usual_double = NAN;
    if ((type != NC_FLOAT && type != NC_DOUBLE) || !isnan(as_double(type, value)))
        return false;
    const void *usual = type == NC_FLOAT ? (const void *)&usual_float : &usual_double;
    return memcmp(value, usual, ncref_type_size(type)) != 0;
}

static struct ncref_item *shown_element(const struct ncref_attr *attr, size_t position,
                                        bool *is_lossy)
{
    if (attr->type == NC_STRING) {
        const char *text = ((char **)attr->values)[position];
        return text ? shown_text(text, strlen(text), is_lossy) : ncref_json_new_null();
    }
    const char *value = (const char *)attr->values + position * ncref_type_size(attr->type);
    *is_lossy |= is_odd_nan(attr->type, value);
    return ncref_export_number(attr->type, value, false);
}

static struct ncref_item *shown_values(const struct ncref_attr *attr, bool *is_lossy)
{
    if (attr->type == NC_CHAR)
        return shown_text(attr->values, attr->length, is_lossy);
    if (attr->length == 1 && (attr->type != NC_STRING || *(char **)attr->values))
        return shown_element(attr, 0, is_lossy);
    struct ncref_item *list = ncref_json_new_array();
    for (size_t i = 0; list && i < attr->length; i++)
        list = ncref_json_pushed(list, shown_element(attr, i, is_lossy));
    return list;
}

/* xarray wants a real v3 _FillValue in base64. In v2 it reads
 * fill_value instead, so the attribute can avoid a bare NaN, which strict parsers refuse. */
static struct ncref_item *shown_fill(const struct ncref_attr *attr, const struct ncref_var *var,
                                     int zarr_format, bool *is_lossy)
{
    bool is_real = var->type == NC_FLOAT || var->type == NC_DOUBLE;
    if (!is_real || !ncref_type_is_number(attr->type) || attr->length != 1 ||
        (zarr_format == 2 && attr->type != var->type))
        return shown_values(attr, is_lossy);
    *is_lossy = is_odd_nan(attr->type, attr->values) || attr->type != var->type;
    if (zarr_format == 2)
        return ncref_export_number(attr->type, attr->values, true);
    double real = as_double(attr->type, attr->values);
    return ncref_export_base64(&real, sizeof real);
}

/* Old classic files have a _FillValue of any type. In v3, xarray makes one number of the
 * variable's kind of it: 1.5 would mask the integer 1. */
static bool xarray_reads_fill(const struct ncref_attr *attr, const struct ncref_var *var)
{
    if (!ncref_type_is_number(var->type) || !ncref_type_is_number(attr->type) || attr->length != 1)
        return false;
    double value = as_double(attr->type, attr->values);
    double whole = 0;
    return var->type == NC_FLOAT || var->type == NC_DOUBLE ||
           (isfinite(value) && modf(value, &whole) == 0);
}

static struct ncref_item *exact_bytes(const struct ncref_attr *attr)
{
    if (attr->type != NC_STRING)
        return ncref_export_base64(attr->values, attr->length * ncref_type_size(attr->type));
    struct ncref_buf strings = {0};
    for (size_t i = 0; i < attr->length; i++) {
        const char *text = ((char **)attr->values)[i];
        ncref_buf_append(&strings, text ? text : "", text ? strlen(text) + 1 : 1);
    }
    struct ncref_item *item =
        strings.failed ? NULL : ncref_export_base64(strings.data, strings.size);
    ncref_buf_reset(&strings);
    return item;
}

static bool add_exact(struct ncref_item *note, const char *name, const struct ncref_attr *attr,
                      const struct ncref_item *shown)
{
    struct ncref_item *exact = ncref_json_member(note, "exact");
    if (!exact)
        exact = ncref_json_put_object(note, "exact");
    struct ncref_item *entry = ncref_json_put_object(exact, name);
    return ncref_json_put(entry, "shown", ncref_json_copy(shown)) &&
           ncref_json_put(entry, "bytes", exact_bytes(attr));
}

struct ncref_item *ncref_export_attrs(const struct ncref_attrs *attrs, const struct ncref_var *var,
                                      int zarr_format)
{
    struct ncref_item *object = ncref_json_new_object();
    struct ncref_item *note = ncref_json_new_object();
    struct ncref_item *types = ncref_json_put_object(note, "types");
    bool ok = types != NULL;
    for (size_t i = 0; ok && i < attrs->count; i++) {
        const struct ncref_attr *attr = &attrs->items[i];
        if (ncref_attr_name_is_annotation(attr->name))
            continue;
        bool is_fill = var && strcmp(attr->name, "_FillValue") == 0;
        bool is_hidden = is_fill && zarr_format == 3 && !xarray_reads_fill(attr, var);
        const char *name = is_hidden ? NCREF_HIDDEN_FILL : attr->name;
        bool is_lossy = false;
        struct ncref_item *shown =
            is_fill ? shown_fill(attr, var, zarr_format, &is_lossy) : shown_values(attr, &is_lossy);
        ok = ncref_json_put(object, name, shown) &&
             ncref_json_put_string(types, name, ncref_nczarr_type_name(attr->type)) &&
             (!is_lossy || add_exact(note, name, attr, shown));
    }
    if (!ok)
        ncref_json_free(note);
    return ncref_json_with(object, NCREF_NCZARR_ATTR, ok ? note : NULL);
}

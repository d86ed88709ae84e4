/* DAP4's types and attributes as netCDF's. */
#include "sources/dmrpp/import.h"

#include "model/flags.h"
#include "model/numbers.h"
#include "model/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

nc_type ncref_dmrpp_type(const char *name)
{
    static const struct {
        const char *name;
        nc_type type;
    } types[] = {
        {"Byte", NC_UBYTE},    {"UInt8", NC_UBYTE},    {"Int8", NC_BYTE},     {"Char", NC_CHAR},
        {"Int16", NC_SHORT},   {"UInt16", NC_USHORT},  {"Int32", NC_INT},     {"UInt32", NC_UINT},
        {"Int64", NC_INT64},   {"UInt64", NC_UINT64},  {"String", NC_STRING}, {"URL", NC_STRING},
        {"Float32", NC_FLOAT}, {"Float64", NC_DOUBLE},
    };
    for (size_t i = 0; name && i < NCREF_COUNT_OF(types); i++)
        if (ncref_slice_is(ncref_slice_of(name), types[i].name))
            return types[i].type;
    return NC_NAT;
}

const struct ncref_dmrpp_node *ncref_dmrpp_attr(const struct ncref_dmrpp_node *owner,
                                                const char *name)
{
    const struct ncref_dmrpp_node *node = owner ? owner->first : NULL;
    while (node && !(ncref_dmrpp_is(node, "Attribute") && !strcmp(ncref_dmrpp_name(node), name)))
        node = node->next;
    return node;
}

/* An attribute's values are its `Value` elements, or else it is its own one value. */
static const struct ncref_dmrpp_node *first_value(const struct ncref_dmrpp_node *attr)
{
    return ncref_dmrpp_get(attr, "value") ? attr : ncref_dmrpp_child(attr, "Value");
}

static const struct ncref_dmrpp_node *next_value(const struct ncref_dmrpp_node *value)
{
    return ncref_dmrpp_is(value, "Value") ? value->next : NULL;
}

static const char *text_of(const struct ncref_dmrpp_node *value)
{
    const char *text = ncref_dmrpp_get(value, "value");
    return text ? text : ncref_dmrpp_text(value);
}

const char *ncref_dmrpp_attr_text(const struct ncref_dmrpp_node *owner, const char *name)
{
    const struct ncref_dmrpp_node *value = first_value(ncref_dmrpp_attr(owner, name));
    return value ? text_of(value) : NULL;
}

/* The server writes a byte that is not printable ASCII as \ooo. Appends a NUL too. */
static void append_unescaped(const char *text, struct ncref_buf *out)
{
    while (*text) {
        size_t size = strcspn(text + 1, "\\") + 1;
        int byte = 0;
        for (size_t i = 1; *text == '\\' && i <= 3 && byte >= 0; i++)
            byte = text[i] >= '0' && text[i] <= '7' ? byte * 8 + (text[i] - '0') : -1;
        bool is_escape = (byte > 0 && byte < ' ') || (byte > '~' && byte <= UCHAR_MAX);
        ncref_buf_append(out, is_escape ? &(char){(char)byte} : text, is_escape ? 1 : size);
        text += is_escape ? 4 : size;
    }
    ncref_buf_append(out, "", 1);
}

struct putting {
    struct ncref_scan *scan;
    const struct ncref_var *var; /* or null */
    struct ncref_attrs *attrs;
};

/* DAP4 does not tell text from one string, and text is far more common. */
static int put_text(const struct putting *to, const char *name, const struct ncref_dmrpp_node *attr,
                    struct ncref_error *err)
{
    struct ncref_buf text = {0};
    size_t count = 0;
    for (const struct ncref_dmrpp_node *at = first_value(attr); at; at = next_value(at), count++)
        append_unescaped(text_of(at), &text);
    const char **strings = text.failed ? NULL : calloc(count + 1, sizeof *strings);
    for (size_t i = 0, at = 0; strings && i < count; at += strlen(strings[i++]) + 1)
        strings[i] = text.data + at;
    bool is_list =
        count > 1 || (to->var && to->var->type == NC_STRING && strcmp(name, "_FillValue") == 0);
    int status = strings ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && is_list)
        status = ncref_scan_put_attr(to->scan, to->attrs, name, NC_STRING, count, strings, err);
    else if (status == NC_NOERR)
        status = ncref_scan_put_attr(to->scan, to->attrs, name, NC_CHAR, text.size - count,
                                     count > 0 ? text.data : "", err);
    free(strings);
    ncref_buf_reset(&text);
    return status;
}

/* False unless the text is one number that the type holds. */
static bool append_number(const char *text, nc_type type, struct ncref_buf *values)
{
    struct ncref_numbers numbers = {0};
    union ncref_value value = {0};
    bool is_number = ncref_type_is_number(type) && ncref_numbers_read_text(text, &numbers) &&
                     numbers.count == 1 &&
                     ncref_number_convert(numbers.values[0], type, true, &value);
    ncref_buf_append(values, &value, ncref_type_size(type));
    values->failed |= numbers.failed;
    ncref_numbers_reset(&numbers);
    return is_number;
}

/* A variable's values would mean something else without one of these. */
static int leave_out(const struct putting *to, const char *name, struct ncref_error *err)
{
    if (to->var && ncref_slice_is_among(ncref_slice_of(name),
                                        "_FillValue,missing_value,scale_factor,add_offset"))
        return NCREF_FAIL(err, NCREF_EUNFIT, "its %s is not valid", name);
    ncref_buf_printf(&to->scan->dataset->notes,
                     "the attribute %s is left out, since netCDF cannot show its type or values\n",
                     ncref_name_legal(name).text);
    return NC_NOERR;
}

static int put_numbers(const struct putting *to, const char *name, nc_type type,
                       const struct ncref_dmrpp_node *attr, struct ncref_error *err)
{
    struct ncref_buf values = {0};
    bool is_valid = true;
    for (const struct ncref_dmrpp_node *at = first_value(attr); at; at = next_value(at))
        is_valid = is_valid && append_number(text_of(at), type, &values);
    int status = values.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR)
        status = is_valid ? ncref_scan_put_attr(to->scan, to->attrs, name, type,
                                                values.size / ncref_type_size(type),
                                                values.data ? values.data : "", err)
                          : leave_out(to, name, err);
    ncref_buf_reset(&values);
    return status;
}

/* What the server adds is hidden, except a variable's former name where it has renamed it. */
static bool is_hidden(const struct putting *to, const struct ncref_dmrpp_node *attr)
{
    const char *name = ncref_dmrpp_name(attr);
    if (ncref_attr_name_is_reserved(name) ||
        ncref_slice_is_among(ncref_slice_of(name), "DODS_EXTRA,build_dmrpp_metadata,dmr_sds_ref"))
        return true;
    if (!to->var || !ncref_slice_is_among(ncref_slice_of(name), "origname,fullnamepath"))
        return false;
    const char *former = text_of(first_value(attr));
    char *path = ncref_member_path(to->var->group, to->var->name);
    bool is_same =
        *former == '/' ? path && !strcmp(former + 1, path) : !strcmp(former, to->var->name);
    free(path);
    return is_same;
}

/* A container's attributes are named CONTAINER.NAME, unless they are the file's global ones. */
static int put_all(const struct putting *to, const struct ncref_dmrpp_node *owner,
                   const char *prefix, struct ncref_error *err)
{
    NCREF_DMRPP_EACH (attr, owner) {
        if (!ncref_dmrpp_is(attr, "Attribute") || is_hidden(to, attr))
            continue;
        char name[2 * NC_MAX_NAME];
        (void)snprintf(name, sizeof name, "%s%s%s", prefix, *prefix ? "." : "",
                       ncref_dmrpp_name(attr));
        struct ncref_slice kind = ncref_slice_of(ncref_dmrpp_get(attr, "type"));
        nc_type type = ncref_dmrpp_type(kind.start);
        bool is_global =
            ncref_slice_is_among(ncref_slice_of(name), "HDF5_GLOBAL,HDF_GLOBAL,NC_GLOBAL");
        if (ncref_slice_is(kind, "Container"))
            NCREF_TRY(put_all(to, attr, is_global ? "" : name, err));
        else if (type == NC_STRING || type == NC_CHAR)
            NCREF_TRY(put_text(to, name, attr, err));
        else
            NCREF_TRY(type == NC_NAT ? leave_out(to, name, err)
                                     : put_numbers(to, name, type, attr, err));
    }
    return NC_NOERR;
}

int ncref_dmrpp_put_attrs(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *owner,
                          const struct ncref_var *var, struct ncref_attrs *attrs,
                          struct ncref_error *err)
{
    return put_all(&(struct putting){&import->scan, var, attrs}, owner, "", err);
}

int ncref_dmrpp_put_flags(const struct ncref_dmrpp_node *enumeration, struct ncref_var *var,
                          struct ncref_error *err)
{
    struct ncref_flags flags = {0};
    bool are_numbers = true;
    NCREF_DMRPP_EACH (constant, enumeration) {
        are_numbers = are_numbers && append_number(text_of(constant), var->type, &flags.values);
        ncref_flags_add_meaning(&flags, ncref_dmrpp_name(constant));
    }
    int status = are_numbers || flags.values.failed
                     ? ncref_flags_put(&flags, var->type, &var->attrs, err)
                     : NC_NOERR;
    ncref_flags_reset(&flags);
    return status;
}

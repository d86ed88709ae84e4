#include "helpers/hdf5/attributes.h"

#include "model/flags.h"
#include "model/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_ATTRIBUTE_BYTES NCREF_GIB

struct reading {
    struct ncref_scan *scan;
    const struct ncref_hdf5_field *field;
    const char *owner;
    struct ncref_attrs *attrs;
    int status;
    struct ncref_error *err;
};

static int put_strings(const struct reading *reading, const char *name,
                       const struct ncref_hdf5_field *field, const char *elements, size_t count,
                       struct ncref_error *err)
{
    size_t size = field->native_size;
    const char **strings = calloc(count + 1, sizeof *strings + size + 1);
    if (strings == NULL)
        return NCREF_FAIL_MEMORY(err);
    char *text = (char *)(strings + count);
    for (size_t i = 0; i < count; i++) {
        if (field->is_variable_text)
            memcpy(&strings[i], elements + i * size, sizeof *strings);
        else
            strings[i] = memcpy(text + i * (size + 1), elements + i * size, size);
    }
    int status =
        ncref_scan_put_attr(reading->scan, reading->attrs, name, NC_STRING, count, strings, err);
    free(strings);
    return status;
}

static int put_values(const struct reading *reading, const char *name,
                      const struct ncref_hdf5_field *field, bool is_list, const void *elements,
                      size_t count, struct ncref_error *err)
{
    if (field->type != NC_CHAR && field->type != NC_STRING)
        return ncref_scan_put_attr(reading->scan, reading->attrs, name, field->type, count,
                                   elements, err);
    if (field->is_variable_text || is_list)
        return put_strings(reading, name, field, elements, count, err);
    return ncref_scan_put_attr(reading->scan, reading->attrs, name, NC_CHAR,
                               count * field->native_size, elements, err);
}

static int read_field(const struct reading *reading, hid_t attribute, const char *name,
                      const struct ncref_hdf5_field *field, struct ncref_error *err)
{
    NCREF_SCOPED_ID space = H5Aget_space(attribute);
    hssize_t points = H5Sget_simple_extent_npoints(space);
    NCREF_HDF5_TRY(points);
    if ((size_t)points > MOST_ATTRIBUTE_BYTES / (field->count * field->native_size))
        return NCREF_FAIL(err, NCREF_EUNFIT, "it is larger than 1 GiB");
    size_t count = (size_t)points * field->count;
    bool is_list = H5Sget_simple_extent_ndims(space) > 0 || field->rank > 0;
    /* The text of a string variable's fill value is a string too, however it is stored. */
    is_list |= reading->field != NULL && reading->field->type == NC_STRING &&
               strcmp(name, "_FillValue") == 0;
    void *elements = calloc(count + 1, field->native_size);
    if (elements == NULL)
        return NCREF_FAIL_MEMORY(err);
    int status = count > 0 && H5Aread(attribute, field->selector, elements) < 0
                     ? ncref_hdf5_failure(err)
                     : put_values(reading, name, field, is_list, elements, count, err);
    ncref_hdf5_free_text(field, elements, count);
    free(elements);
    return status;
}

/* A compound becomes NAME_MEMBER, but for a variable made of a member, its own member is NAME. */
static int read_fields(const struct reading *reading, hid_t attribute, const char *name,
                       const struct ncref_hdf5_fields *fields, struct ncref_error *err)
{
    for (size_t i = 0; reading->field != NULL && i < fields->count; i++)
        if (strcmp(fields->items[i].suffix, reading->field->suffix) == 0)
            return read_field(reading, attribute, name, &fields->items[i], err);
    for (size_t i = 0; i < fields->count; i++) {
        char full_name[2 * NC_MAX_NAME];
        (void)snprintf(full_name, sizeof full_name, "%s%s", name, fields->items[i].suffix);
        NCREF_TRY(read_field(reading, attribute, full_name, &fields->items[i], err));
    }
    return NC_NOERR;
}

static int read_attribute(const struct reading *reading, hid_t object, const char *name,
                          struct ncref_error *err)
{
    NCREF_SCOPED_ID attribute = H5Aopen(object, name, H5P_DEFAULT);
    NCREF_HDF5_TRY(attribute);
    NCREF_SCOPED_ID type = H5Aget_type(attribute);
    NCREF_HDF5_TRY(type);
    struct ncref_hdf5_fields fields = {0};
    reading->scan->dataset->differs_from_netcdf |= !ncref_hdf5_is_atomic(type);
    int status = ncref_hdf5_fields_of(type, &fields, err);
    if (status == NC_NOERR)
        status = read_fields(reading, attribute, name, &fields, err);
    ncref_hdf5_fields_reset(&fields);
    if (status != NCREF_EUNFIT)
        return status;
    ncref_buf_printf(&reading->scan->dataset->notes, "the attribute %s of %s is left out: %s\n",
                     name, reading->owner, err->text);
    return NC_NOERR;
}

static herr_t visit_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    struct reading *reading = context;
    if (!ncref_attr_name_is_reserved(name))
        reading->status = read_attribute(reading, object, name, reading->err);
    if (reading->status == NC_NOERR)
        return H5_ITER_CONT;
    ncref_error_prefix(reading->err, "attribute %s", name);
    return H5_ITER_STOP;
}

int ncref_hdf5_read_attributes(struct ncref_scan *scan, hid_t object,
                               const struct ncref_hdf5_field *field, const char *owner,
                               struct ncref_attrs *attrs, struct ncref_error *err)
{
    struct reading reading = {scan, field, owner, attrs, NC_NOERR, err};
    NCREF_HDF5_TRY(
        H5Aiterate2(object, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, visit_attribute, &reading));
    return reading.status;
}

static int list_enum(const struct ncref_hdf5_field *field, struct ncref_flags *flags,
                     struct ncref_error *err)
{
    for (int member = 0; member < H5Tget_nmembers(field->native); member++) {
        char *value = ncref_buf_extend(&flags->values, field->native_size);
        char *name = value ? H5Tget_member_name(field->native, (unsigned)member) : NULL;
        if (name == NULL)
            return NCREF_FAIL_MEMORY(err);
        ncref_flags_add_meaning(flags, name);
        (void)H5free_memory(name);
        NCREF_HDF5_TRY(H5Tget_member_value(field->native, (unsigned)member, value));
    }
    return NC_NOERR;
}

int ncref_hdf5_describe_enum(const struct ncref_hdf5_field *field, struct ncref_attrs *attrs,
                             struct ncref_error *err)
{
    if (H5Tget_class(field->native) != H5T_ENUM)
        return NC_NOERR;
    struct ncref_flags flags = {0};
    int status = list_enum(field, &flags, err);
    if (status == NC_NOERR)
        status = ncref_flags_put(&flags, field->type, attrs, err);
    ncref_flags_reset(&flags);
    return status;
}

static hid_t open_if_count_is(hid_t object, const char *name, size_t count)
{
    if (H5Aexists(object, name) <= 0)
        return H5I_INVALID_HID;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    NCREF_SCOPED_ID space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == (hssize_t)count)
        return attribute;
    ncref_hdf5_close(&attribute);
    return H5I_INVALID_HID;
}

bool ncref_hdf5_read_hidden(hid_t object, const char *name, hid_t type, size_t count, void *values)
{
    NCREF_SCOPED_ID attribute = open_if_count_is(object, name, count);
    return attribute >= 0 && H5Aread(attribute, type, values) >= 0;
}

bool ncref_hdf5_text_starts(hid_t object, const char *name, const char *start)
{
    NCREF_SCOPED_ID attribute = open_if_count_is(object, name, 1);
    if (attribute < 0)
        return false;
    NCREF_SCOPED_ID type = H5Aget_type(attribute);
    char text[NC_MAX_NAME + 1] = "";
    return H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0 &&
           H5Tget_size(type) < sizeof text && H5Aread(attribute, type, text) >= 0 &&
           strncmp(text, start, strlen(start)) == 0;
}

/* The slots about attributes. */
#include "base/log.h"
#include "dispatch/draft.h"
#include "dispatch/names.h"
#include "dispatch/slots.h"
#include "io/location.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>
#include <string.h>

static int find_attrs(int ncid, int varid, struct ncref_subject *subject,
                      struct ncref_attrs **attrs)
{
    NCREF_TRY(varid == NC_GLOBAL ? ncref_find_group(ncid, subject)
                                 : ncref_find_var(ncid, varid, subject));
    *attrs = varid == NC_GLOBAL ? &subject->group->attrs : &subject->var->attrs;
    return NC_NOERR;
}

static const void *name_in_attrs(const void *attrs, const char *name)
{
    return ncref_attrs_find(attrs, name);
}

/* `number` may be null. */
static int find_attr(int ncid, int varid, const char *name, const struct ncref_attr **attr,
                     int *number)
{
    struct ncref_subject subject;
    struct ncref_attrs *attrs;
    NCREF_TRY(find_attrs(ncid, varid, &subject, &attrs));
    if (!name)
        return NC_EBADNAME;
    const void *found;
    NCREF_TRY(ncref_name_find(subject.file, name_in_attrs, attrs, name, NC_ENOTATT, &found));
    *attr = found;
    NCREF_ANSWER(number, (int)(*attr - attrs->items));
    return NC_NOERR;
}

int ncref_slot_inq_att(int ncid, int varid, const char *name, nc_type *type, size_t *length)
{
    const struct ncref_attr *attr;
    NCREF_TRY(find_attr(ncid, varid, name, &attr, NULL));
    NCREF_ANSWER(type, attr->type);
    NCREF_ANSWER(length, attr->length);
    return NC_NOERR;
}

int ncref_slot_inq_attid(int ncid, int varid, const char *name, int *number)
{
    const struct ncref_attr *attr;
    return find_attr(ncid, varid, name, &attr, number);
}

int ncref_slot_inq_attname(int ncid, int varid, int number, char *name)
{
    struct ncref_subject subject;
    struct ncref_attrs *attrs;
    NCREF_TRY(find_attrs(ncid, varid, &subject, &attrs));
    if ((size_t)number >= attrs->count)
        return NC_ENOTATT;
    ncref_name_answer(name, attrs->items[number].name);
    return NC_NOERR;
}

int ncref_slot_get_att(int ncid, int varid, const char *name, void *values, nc_type type)
{
    const struct ncref_attr *attr;
    NCREF_TRY(find_attr(ncid, varid, name, &attr, NULL));
    if (!values || attr->length == 0)
        return NC_NOERR;
    if (type == NC_NAT)
        type = attr->type;
    if ((type == NC_CHAR) != (attr->type == NC_CHAR))
        return NC_ECHAR;
    if (!ncref_type_is_atomic(type) || (type == NC_STRING) != (attr->type == NC_STRING))
        return NC_EBADTYPE;
    return ncref_converter_for(type, attr->type)(values, 1, attr->values, 1, attr->length);
}

/* netCDF-4 keeps its reserved names in the root group and in variables, and the classic formats
 * do not. Those of a store's annotations are no error, or nccopy could not copy a file with one. */
static int check_unreserved(const struct ncref_subject *subject, int varid, const char *name)
{
    if (!ncref_file_is_netcdf3(subject->file) && (varid != NC_GLOBAL || !subject->group->parent) &&
        (ncref_attr_name_is_reserved(name) || strcmp(name, NCREF_DIMENSION_NAMES) == 0))
        return NC_ENAMEINUSE;
    if (ncref_attr_name_is_annotation(name))
        ncref_log(NCREF_LOG_ERROR,
                  "%s: the attribute %s is left out, since a Zarr store keeps that name for itself",
                  ncref_location_shown(subject->file->draft->name).text, name);
    return NC_NOERR;
}

/* The classic formats take any, and object only when they have to fill with it. */
static int check_fill(const struct ncref_subject *subject, nc_type type, size_t length)
{
    if (ncref_file_is_netcdf3(subject->file))
        return NC_NOERR;
    if (length != 1)
        return NC_EINVAL;
    if (ncref_draft_var_of(subject)->has_fixed_fill)
        return NC_ELATEFILL;
    return type == subject->var->type ? NC_NOERR : NC_EBADTYPE;
}

/* The room that an attribute takes in a header, which only define mode can enlarge. */
static size_t room_of(const struct ncref_file *file, nc_type type, size_t length)
{
    size_t size = ncref_type_is_atomic(type) ? length * ncref_type_size(type) : 0;
    return ncref_file_is_netcdf3(file) ? ncref_ceil_div(size, 4) : size;
}

int ncref_slot_put_att(int ncid, int varid, const char *wanted, nc_type type, size_t length,
                       const void *values, nc_type given_type)
{
    struct ncref_subject subject;
    struct ncref_attrs *attrs;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    NCREF_TRY(find_attrs(ncid, varid, &subject, &attrs));
    struct ncref_file *file = subject.file;
    if (length > INT_MAX)
        return NC_EINVAL;
    if (!wanted || (strlen(wanted) > NC_MAX_NAME && !ncref_file_is_netcdf3(file)))
        return NC_EBADNAME;
    if (length > 0 && !values)
        return NC_EINVAL;
    struct ncref_name name;
    NCREF_TRY(ncref_name_admit(file, wanted, &name));
    NCREF_TRY(check_unreserved(&subject, varid, name.text));
    const struct ncref_attr *old = ncref_attrs_find(attrs, name.text);
    if (!old || room_of(file, type, length) > room_of(file, old->type, old->length))
        NCREF_TRY(ncref_draft_need_define_mode(file));

    if (type == NC_NAT || given_type == NC_NAT)
        return NC_EBADTYPE;
    if (type != given_type &&
        (type == NC_CHAR || given_type == NC_CHAR || type == NC_STRING || given_type == NC_STRING))
        return NC_ECHAR;
    NCREF_TRY(ncref_draft_check_type(file, type));
    if (varid != NC_GLOBAL && strcmp(name.text, "_FillValue") == 0)
        NCREF_TRY(check_fill(&subject, type, length));

    void *converted = NULL;
    int status = NC_NOERR;
    if (type != given_type && length > 0) {
        if (!(converted = calloc(length, ncref_type_size(type))))
            return NC_ENOMEM;
        status = ncref_converter_for(type, given_type)(converted, 1, values, 1, length);
        status = ncref_draft_excuse_bytes(file, type, given_type, status);
    }
    struct ncref_error err;
    if (ncref_attrs_put(attrs, name.text, type, length, converted ? converted : values, &err) !=
        NC_NOERR)
        status = ncref_file_fail(file, &err);
    free(converted);
    return status;
}

int ncref_slot_rename_att(int ncid, int varid, const char *old_name, const char *wanted)
{
    struct ncref_subject subject;
    struct ncref_attrs *attrs;
    struct ncref_name name;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    NCREF_TRY(old_name ? ncref_name_admit(subject.file, wanted, &name) : NC_EINVAL);
    NCREF_TRY(find_attrs(ncid, varid, &subject, &attrs));
    if (ncref_attrs_find(attrs, name.text))
        return NC_ENAMEINUSE;
    NCREF_TRY(check_unreserved(&subject, varid, name.text));
    const struct ncref_attr *attr;
    NCREF_TRY(find_attr(ncid, varid, old_name, &attr, NULL));
    NCREF_TRY(ncref_draft_check_rename(subject.file, attr->name, name.text));
    struct ncref_error err;
    return ncref_attrs_rename(attrs, attr->name, name.text, &err);
}

int ncref_slot_del_att(int ncid, int varid, const char *name)
{
    struct ncref_subject subject;
    struct ncref_attrs *attrs;
    const struct ncref_attr *attr;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    NCREF_TRY(name ? ncref_draft_need_define_mode(subject.file) : NC_EINVAL);
    NCREF_TRY(find_attrs(ncid, varid, &subject, &attrs));
    NCREF_TRY(find_attr(ncid, varid, name, &attr, NULL));
    ncref_attrs_remove(attrs, attr->name);
    return NC_NOERR;
}

/* The slots about attributes. */
#include "dispatch/names.h"
#include "dispatch/slots.h"
#include "model/types.h"

static int find_attrs(int ncid, int varid, struct ncref_subject *subject,
                      const struct ncref_attrs **attrs)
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
    const struct ncref_attrs *attrs;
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
    const struct ncref_attrs *attrs;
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

/* The slots about types. There are only the atomic ones. */
#include "model/types.h"
#include "dispatch/file.h"
#include "dispatch/slots.h"

#include <string.h>

int ncref_slot_inq_typeid(int ncid, const char *name, nc_type *found)
{
    (void)ncid;
    if (!name)
        return NC_EINVAL;
    for (nc_type type = NC_BYTE; type <= NC_STRING; type++) {
        if (strcmp(name, ncref_type_name(type)) == 0) {
            NCREF_ANSWER(found, type);
            return NC_NOERR;
        }
    }
    return NC_EBADTYPE;
}

int ncref_slot_inq_typeids(int ncid, int *count, int *types)
{
    (void)types;
    NCREF_ANSWER(count, 0);
    return ncref_slot_do_nothing(ncid);
}

int ncref_slot_inq_type_equal(int ncid, nc_type type, int other_ncid, nc_type other_type,
                              int *equal)
{
    (void)ncid;
    (void)other_ncid;
    if (!equal)
        return NC_NOERR;
    if (type <= NC_NAT || other_type <= NC_NAT)
        return NC_EINVAL;
    if (!ncref_type_is_atomic(type) && !ncref_type_is_atomic(other_type))
        return NC_EBADTYPE;
    *equal = type == other_type;
    return NC_NOERR;
}

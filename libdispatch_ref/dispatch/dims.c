/* The slots about dimensions. */
#include "dispatch/names.h"
#include "dispatch/slots.h"

#include <stdlib.h>
#include <string.h>

static const struct ncref_dim *dim_at(const struct ncref_group *group, size_t position)
{
    return group->dims.entries[position].value;
}

static const void *find_visible_dim(const void *group, const char *name)
{
    return ncref_group_find_dim(group, name);
}

/* `path` is "/group/dim". */
static int find_dim_by_path(int ncid, const char *path, const void **dim)
{
    const char *slash = strrchr(path, '/');
    char *group_path = strndup(path, (size_t)(slash - path));
    if (!group_path)
        return NC_ENOMEM;
    int status = ncref_slot_inq_grp_full_ncid(ncid & ~NCREF_GROUP_MASK, group_path, &ncid);
    free(group_path);
    NCREF_TRY(status);

    struct ncref_subject owner;
    NCREF_TRY(ncref_find_group(ncid, &owner));
    return ncref_name_find(owner.file, ncref_name_in_map, &owner.group->dims, slash + 1, NC_EBADDIM,
                           dim);
}

int ncref_slot_inq_dimid(int ncid, const char *name, int *dimid)
{
    if (!name || (name[0] != '/' && strchr(name, '/')))
        return NC_EINVAL;
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    const void *dim;
    NCREF_TRY(name[0] == '/' ? find_dim_by_path(ncid, name, &dim)
                             : ncref_name_find(subject.file, find_visible_dim, subject.group, name,
                                               NC_EBADDIM, &dim));
    NCREF_ANSWER(dimid, ((const struct ncref_dim *)dim)->id);
    return NC_NOERR;
}

int ncref_slot_inq_dim(int ncid, int dimid, char *name, size_t *length)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    if ((size_t)dimid >= subject.file->dataset->dim_count)
        return NC_EBADDIM;
    const struct ncref_dim *dim = subject.file->dataset->dims[dimid];
    ncref_name_answer(name, dim->name);
    NCREF_ANSWER(length, dim->length);
    return NC_NOERR;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int ncref_slot_inq_dimids(int ncid, int *count, int *dimids, int include_ancestors)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    size_t found = 0;
    for (const struct ncref_group *group = subject.group; group;
         group = include_ancestors ? group->parent : NULL) {
        for (size_t i = 0; dimids && i < group->dims.count; i++)
            dimids[found + i] = dim_at(group, i)->id;
        found += group->dims.count;
    }
    if (dimids)
        qsort(dimids, found, sizeof *dimids, compare_ids);
    NCREF_ANSWER(count, (int)found);
    return NC_NOERR;
}

/* The group's own first one: the HDF5 backend does not look at ancestors. */
int ncref_slot_inq_unlimdim(int ncid, int *dimid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    int found = -1;
    for (size_t i = 0; found < 0 && i < subject.group->dims.count; i++)
        if (dim_at(subject.group, i)->is_unlimited)
            found = dim_at(subject.group, i)->id;
    NCREF_ANSWER(dimid, found);
    return NC_NOERR;
}

int ncref_slot_inq_unlimdims(int ncid, int *count, int *dimids)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    int found = 0;
    for (size_t i = 0; i < subject.group->dims.count; i++) {
        const struct ncref_dim *dim = dim_at(subject.group, i);
        if (dim->is_unlimited && dimids)
            dimids[found] = dim->id;
        found += dim->is_unlimited;
    }
    NCREF_ANSWER(count, found);
    return NC_NOERR;
}

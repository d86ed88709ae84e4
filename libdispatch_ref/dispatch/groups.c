/* The slots about groups. */
#include "dispatch/names.h"
#include "dispatch/slots.h"

#include <stdlib.h>
#include <string.h>

int ncref_slot_inq(int ncid, int *dim_count, int *var_count, int *attr_count, int *unlimited_dimid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    NCREF_ANSWER(dim_count, (int)subject.group->dims.count);
    NCREF_ANSWER(var_count, (int)subject.group->vars.count);
    NCREF_ANSWER(attr_count, (int)subject.group->attrs.count);
    return unlimited_dimid ? ncref_slot_inq_unlimdim(ncid, unlimited_dimid) : NC_NOERR;
}

int ncref_slot_inq_ncid(int ncid, const char *name, int *child_ncid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    /* Without a name it is the root, which is how ncdump asks for it. */
    const void *child = subject.file->dataset->groups[0];
    if (name) {
        int status = ncref_name_find(subject.file, ncref_name_in_map, &subject.group->groups, name,
                                     NC_ENOGRP, &child);
        if (status == NC_ENOGRP && subject.file->name_rules.check)
            NCREF_TRY(subject.file->name_rules.check(name));
        NCREF_TRY(status);
    }
    NCREF_ANSWER(child_ncid, ncref_ncid_of(ncid, child));
    return NC_NOERR;
}

int ncref_slot_inq_grps(int ncid, int *count, int *child_ncids)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    const struct ncref_map *children = &subject.group->groups;
    NCREF_ANSWER(count, (int)children->count);
    for (size_t i = 0; child_ncids && i < children->count; i++)
        child_ncids[i] = ncref_ncid_of(ncid, children->entries[i].value);
    return NC_NOERR;
}

int ncref_slot_inq_grpname(int ncid, char *name)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    ncref_name_answer(name, subject.group->name);
    return NC_NOERR;
}

int ncref_slot_inq_grpname_full(int ncid, size_t *length, char *path)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    size_t size = strlen(subject.group->path);
    NCREF_ANSWER(length, size);
    if (path)
        memcpy(path, subject.group->path, size + 1);
    return NC_NOERR;
}

int ncref_slot_inq_grp_parent(int ncid, int *parent_ncid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    if (!subject.group->parent)
        return NC_ENOGRP;
    NCREF_ANSWER(parent_ncid, ncref_ncid_of(ncid, subject.group->parent));
    return NC_NOERR;
}

/* The path is walked from the given group, even if it starts with a slash. */
int ncref_slot_inq_grp_full_ncid(int ncid, const char *path, int *found_ncid)
{
    if (!path)
        return NC_EINVAL;
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    char *parts = strdup(path);
    if (!parts)
        return NC_ENOMEM;

    char *rest;
    char *part = strtok_r(parts, "/", &rest);
    int status = !part && subject.group->parent ? NC_ENOGRP : NC_NOERR;
    for (; part && status == NC_NOERR; part = strtok_r(NULL, "/", &rest))
        status = ncref_slot_inq_ncid(ncid, part, &ncid);
    free(parts);
    if (status == NC_NOERR)
        NCREF_ANSWER(found_ncid, ncid);
    return status;
}

#include "join/nest/nest.h"

#include <stdlib.h>
#include <string.h>

int ncref_unlist(struct ncref_map *members, const char *name, struct ncref_error *err)
{
    struct ncref_map old = *members;
    *members = (struct ncref_map){0};
    int status = NC_NOERR;
    for (size_t i = 0; i < old.count && status == NC_NOERR; i++)
        if (strcmp(old.entries[i].key, name) != 0)
            status = ncref_map_put(members, old.entries[i].key, old.entries[i].value, err);
    ncref_map_reset(&old, NULL);
    return status;
}

int ncref_rename(struct ncref_map *members, char **name, const char *new_name,
                 struct ncref_error *err)
{
    NCREF_TRY(ncref_map_put(members, new_name, ncref_map_get(members, *name), err));
    NCREF_TRY(ncref_unlist(members, *name, err));
    char *copy = strdup(new_name);
    if (!copy)
        return NCREF_FAIL_MEMORY(err);
    free(*name);
    *name = copy;
    return NC_NOERR;
}

int ncref_var_put_text(struct ncref_var *var, const char *name, const char *text,
                       struct ncref_error *err)
{
    return ncref_attrs_put(&var->attrs, name, NC_CHAR, strlen(text), text, err);
}

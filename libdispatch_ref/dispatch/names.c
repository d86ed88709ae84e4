#include "dispatch/names.h"

#include <stdlib.h>
#include <string.h>

void ncref_name_answer(char *output, const char *name)
{
    if (output)
        *(char *)mempcpy(output, name, strnlen(name, NC_MAX_NAME)) = '\0';
}

int ncref_name_admit(const struct ncref_file *file, const char *wanted, struct ncref_name *name)
{
    if (!wanted)
        return NC_EINVAL;
    const struct ncref_name_rules *rules = &file->name_rules;
    if (!rules->check || !rules->normalize)
        return NC_ENOTBUILT;
    NCREF_TRY(rules->check(wanted));
    unsigned char *normal = NULL;
    NCREF_TRY(rules->normalize((const unsigned char *)wanted, &normal));
    int status = strlen((char *)normal) > NC_MAX_NAME ? NC_EMAXNAME : NC_NOERR;
    ncref_name_answer(name->text, (char *)normal);
    free(normal);
    return status;
}

int ncref_name_find(const struct ncref_file *file, ncref_name_finder *find, const void *place,
                    const char *name, int if_absent, const void **found)
{
    *found = find(place, name);
    if (*found)
        return NC_NOERR;
    if (!file->name_rules.normalize)
        return if_absent;

    unsigned char *normal = NULL;
    NCREF_TRY(file->name_rules.normalize((const unsigned char *)name, &normal));
    int status = strlen((char *)normal) > NC_MAX_NAME ? NC_EMAXNAME : if_absent;
    *found = find(place, (char *)normal);
    free(normal);
    return *found ? NC_NOERR : status;
}

const void *ncref_name_in_map(const void *map, const char *name)
{
    return ncref_map_get(map, name);
}

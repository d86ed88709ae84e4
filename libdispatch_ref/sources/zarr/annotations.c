#include "sources/zarr/annotations.h"

#include <string.h>
#include <strings.h>

const struct ncref_item *ncref_annotation(const struct ncref_node *node, const char *name)
{
    /* The oldest annotations are in capitals. */
    const struct ncref_item *annotation = ncref_json_member_in_any_case(node->attributes, name);
    if (!annotation)
        annotation = ncref_json_member_in_any_case(node->metadata, name);
    if (!annotation)
        annotation = ncref_json_member_in_any_case(node->annotations, name);
    return ncref_json_is_object(annotation) ? annotation : NULL;
}

const struct ncref_item *ncref_annotation_member(const struct ncref_item *annotation,
                                                 const char *name, const char *former_name)
{
    const struct ncref_item *member = ncref_json_member(annotation, name);
    return member ? member : ncref_json_member(annotation, former_name);
}

const char *ncref_nczarr_type_name(nc_type type)
{
    static const char *const spellings[] = {"",    "|i1", ">S1", "<i2", "<i4", "<f4",  "<f8",
                                            "|u1", "<u2", "<u4", "<i8", "<u8", "|S128"};
    return spellings[type];
}

nc_type ncref_nczarr_type(const char *spelling)
{
    if (!spelling || !spelling[0])
        return NC_NAT;
    /* netCDF-C 4.9.0 spells char as "<U1". JSON is shown as its text. */
    if (spelling[1] == 'U' || spelling[1] == 'J' || strcmp(spelling, "<S1") == 0)
        return NC_CHAR;
    if (spelling[0] == '|' && spelling[1] == 'S')
        return NC_STRING;
    for (nc_type type = NC_BYTE; type < NC_STRING; type++)
        if (strcmp(spelling + 1, ncref_nczarr_type_name(type) + 1) == 0)
            return type;
    return NC_NAT;
}

bool ncref_name_fits_key(const char *name)
{
    return !strchr(name, '/') && strspn(name, ".") != strlen(name) &&
           !ncref_key_is_metadata(name, strlen(name));
}

bool ncref_attr_name_is_annotation(const char *name)
{
    return strncasecmp(name, "_nczarr_", 8) == 0 || strncmp(name, "_ncref_", 7) == 0 ||
           strcmp(name, NCREF_DIMENSION_NAMES) == 0 || strcmp(name, "_NCProperties") == 0;
}

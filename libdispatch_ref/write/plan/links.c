#include "write/plan/links.h"

#include <string.h>

#define BLANKS " \t\n,"

const struct ncref_link_attr ncref_link_attrs[] = {
    {"coordinates", NCREF_LINK_NAMES, true},
    {"bounds", NCREF_LINK_NAMES, true},
    {"climatology", NCREF_LINK_NAMES, true},
    {"grid_mapping", NCREF_LINK_MAPPINGS, true},
    {"cell_measures", NCREF_LINK_ROLES, true},
    {"formula_terms", NCREF_LINK_FORMULA, true},
    {"ancillary_variables", NCREF_LINK_NAMES, false},
    {"geometry", NCREF_LINK_NAMES, false},
    {"interior_ring", NCREF_LINK_NAMES, false},
    {"mesh", NCREF_LINK_NAMES, false},
    {"node_coordinates", NCREF_LINK_NAMES, false},
    {"node_count", NCREF_LINK_NAMES, false},
    {"nodes", NCREF_LINK_NAMES, false},
    {"part_node_count", NCREF_LINK_NAMES, false},
    {"quantization", NCREF_LINK_NAMES, false},
    {0},
};

struct ncref_slice ncref_link_next_word(const char **text, bool *is_label)
{
    const char *start = *text + strspn(*text, BLANKS ":");
    size_t size = strcspn(start, BLANKS ":");
    *is_label = start[size] == ':';
    *text = start + size;
    return (struct ncref_slice){start, size};
}

static void *find(const struct ncref_map *members, struct ncref_slice name)
{
    const struct ncref_map_entry *entry = ncref_map_find(members, name.start, name.size);
    return entry ? entry->value : NULL;
}

const struct ncref_var *ncref_link_follow(const struct ncref_group *group, struct ncref_slice name)
{
    if (!memchr(name.start, '/', name.size)) {
        while (group->parent && !find(&group->vars, name))
            group = group->parent;
        return find(&group->vars, name);
    }
    while (*name.start == '/' && group->parent)
        group = group->parent;
    while (group && memchr(name.start, '/', name.size)) {
        struct ncref_slice part = ncref_slice_take(&name, '/');
        if (ncref_slice_is(part, ".."))
            group = group->parent;
        else if (part.size > 0 && !ncref_slice_is(part, "."))
            group = find(&group->groups, part);
    }
    return group ? find(&group->vars, name) : NULL;
}

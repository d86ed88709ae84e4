/* Telling a store's own groups and arrays from stores that someone put inside it.
 *
 * Zarr takes both for members. So a node counts as the store's own only if nothing marks it as a
 * root, and the store lists it in its NCZarr annotations or its consolidated metadata. */
#ifndef NCREF_COPY_DESTINATION_MEMBERS_H
#define NCREF_COPY_DESTINATION_MEMBERS_H

#include "base/json_tree.h"
#include "base/map.h"

/* Starts zeroed. Each map is a set of paths. */
struct ncref_members {
    struct ncref_map roots;
    struct ncref_map annotated; /* groups whose annotation lists their members, */
    struct ncref_map in_annotation;
    struct ncref_map consolidated;
    struct ncref_map planned; /* the groups that the new copy writes */
    bool is_consolidated;
    bool failed; /* to allocate */
};

/* Takes in a .zgroup, .zattrs, .zmetadata or zarr.json. `document` is null if it is damaged. */
void ncref_members_read(struct ncref_members *members, const char *key,
                        const struct ncref_item *document);
void ncref_members_add_planned(struct ncref_members *members, const char *path);

bool ncref_members_is_root(const struct ncref_members *members, const char *path);
/* A store without any list has all its arrays, and those groups that the new copy replaces. */
bool ncref_members_lists(const struct ncref_members *members, const char *path, bool is_array);

void ncref_members_reset(struct ncref_members *members);

#endif

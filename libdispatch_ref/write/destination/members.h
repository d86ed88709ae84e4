/* What a store's documents say about which groups and arrays belong to it. */
#ifndef NCREF_WRITE_DESTINATION_MEMBERS_H
#define NCREF_WRITE_DESTINATION_MEMBERS_H

#include "base/json_tree.h"
#include "base/map.h"

/* Starts zeroed. Each map is a set of paths. */
struct ncref_members {
    struct ncref_map roots;     /* the groups that call themselves the root of a store */
    struct ncref_map annotated; /* the groups whose NCZarr annotation lists their members */
    struct ncref_map in_annotation;
    struct ncref_map in_consolidated; /* in that of the root */
    bool is_consolidated;
    bool failed; /* to allocate */
};

/* Takes in the .zgroup, .zattrs, .zmetadata or zarr.json at `key`. `document` may be null. */
void ncref_members_read(struct ncref_members *members, const char *key,
                        const struct ncref_item *document);
void ncref_members_reset(struct ncref_members *members);

#endif

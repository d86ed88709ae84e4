/* The groups above a Zarr v2 store that was opened below its root. */
#ifndef NCREF_SOURCES_ZARR_ANCESTORS_H
#define NCREF_SOURCES_ZARR_ANCESTORS_H

#include "sources/zarr/store.h"

/* Starts zeroed. */
struct ncref_ancestors {
    struct ncref_node *groups; /* the nearest first; they have only attributes */
    size_t count;
    size_t capacity;
};

/* Goes up from `folder`, a round trip a level, until a group `is_root` or a folder is no group or
 * cannot be read. */
int ncref_ancestors_fetch(const struct ncref_settings *settings, const char *folder,
                          bool (*is_root)(const struct ncref_node *group),
                          struct ncref_ancestors *ancestors, struct ncref_error *err);
void ncref_ancestors_reset(struct ncref_ancestors *ancestors);

#endif

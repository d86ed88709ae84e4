/* What may lie in a group of a store that is not consolidated. */
#ifndef NCREF_SOURCES_ZARR_CHILDREN_H
#define NCREF_SOURCES_ZARR_CHILDREN_H

#include "sources/zarr/store.h"

/* Adds the paths of the group's possible children to the keys of `paths`. They come from a listing,
 * else from NCZarr's annotations, else from a web server's index page. */
int ncref_zarr_children(const struct ncref_store *store, const struct ncref_node *group,
                        struct ncref_map *paths, struct ncref_error *err);

/* Fails if a page gave the root no children: it is then more likely about something else. */
int ncref_zarr_check_children(const struct ncref_store *store, struct ncref_error *err);

#endif

/* Keeps each array's objects under the path that its variable has, through renames. */
#ifndef NCREF_WRITE_PUTS_PATHS_H
#define NCREF_WRITE_PUTS_PATHS_H

#include "write/puts/cache.h"

/* Starts zeroed but for the cache. */
struct ncref_put_paths {
    struct ncref_put_cache *cache;
    struct ncref_put_array **arrays; /* by the variables' `index`; null for one not yet seen */
    size_t count, capacity;
    struct ncref_map used; /* every path that an array has had, to it; and its groups', to null */
};

/* The variable's array, which is made if it is new. Null without memory. */
struct ncref_put_array *ncref_put_paths_array(struct ncref_put_paths *paths,
                                              const struct ncref_var *var);
/* Gives the array its variable's path, or all arrays if it is null. That may move others too. */
int ncref_put_paths_settle(struct ncref_put_paths *paths, struct ncref_put_array *array,
                           struct ncref_error *err);
/* Frees the arrays, once the cache is reset. */
void ncref_put_paths_reset(struct ncref_put_paths *paths);

#endif

/* Telling the files of a store that is to be replaced from those that someone put among them.
 *
 * A name proves little: "2020.01" may be a chunk or a month's results. A file is the store's only
 * if a group or an array accounts for it. */
#ifndef NCREF_COPY_TARGET_INVENTORY_H
#define NCREF_COPY_TARGET_INVENTORY_H

#include "base/json_tree.h"

/* Fails for the first file in `target` that is no part of its store.
 *
 * `nodes` is an object that tells for each path whether it is an array. It comes with those that a
 * marker vouches for, whose metadata may be missing, and gets those that are found. */
int ncref_inventory_check(const char *target, struct ncref_item *nodes, struct ncref_error *err);

#endif

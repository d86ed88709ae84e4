/* Telling the files of a store that is to be replaced from those that someone put among them.
 *
 * A name proves little: "2020.01" may be a chunk or a month's results. A file is the store's only
 * if a group or an array accounts for it. */
#ifndef NCREF_COPY_DESTINATION_INVENTORY_H
#define NCREF_COPY_DESTINATION_INVENTORY_H

#include "base/json_tree.h"
#include "copy/plan/plan.h"

struct ncref_inventory;

/* Fails for the first file or store in `folder` that is no part of its store. `marker` is the
 * folder's, or null, and vouches for nodes whose metadata is missing. The caller frees *inventory,
 * also after a failure. */
int ncref_inventory_take(const char *folder, const struct ncref_item *marker,
                         const struct ncref_copy_plan *plan, struct ncref_inventory **inventory,
                         struct ncref_error *err);
void ncref_inventory_free(struct ncref_inventory *inventory);

/* An object that tells for each path whether it is an array, as a marker has it. */
const struct ncref_item *ncref_inventory_nodes(const struct ncref_inventory *inventory);

/* Whether the store accounts for the key. A marker, a lock and a staging folder are no part of it.
 */
bool ncref_inventory_has(const struct ncref_inventory *inventory, const char *key);

#endif

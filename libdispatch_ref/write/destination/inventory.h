/* Deleting a store, and none of the files and stores that someone put among its own.
 *
 * A name proves little: "2020.01" may be a chunk or a month's results. A file is the store's only
 * if a group or an array accounts for it. A group or an array is the store's only if nothing marks
 * it as a root, and the store lists it in its NCZarr annotations or its consolidated metadata. */
#ifndef NCREF_WRITE_DESTINATION_INVENTORY_H
#define NCREF_WRITE_DESTINATION_INVENTORY_H

#include "write/destination/members.h"
#include "write/output/keys.h"
#include "write/output/output.h"

struct ncref_inventory {
    struct ncref_folder folder;
    const struct ncref_output *replacement;
    struct ncref_map nodes; /* the groups and arrays, by path */
    struct ncref_keys documents;
    struct ncref_members members;
};

/* Fails for the first file or store in `folder` that is no part of its store. `marker` is the
 * folder's, or null. The caller resets the inventory, also after a failure. */
int ncref_inventory_take(struct ncref_inventory *inventory, struct ncref_folder folder,
                         const struct ncref_item *marker, const struct ncref_output *replacement,
                         struct ncref_error *err);
void ncref_inventory_reset(struct ncref_inventory *inventory);

/* Whether the store accounts for the key. Markers, locks and staging folders are no part of it. */
bool ncref_inventory_has(const void *inventory, const char *key);

/* Deletes what the inventory accounts for from `folder`, which is where the store lies now. A void
 * marker lets a later copy finish this. Metadata goes first and from the root down, so whatever
 * still opens meanwhile is complete. */
int ncref_inventory_delete(const struct ncref_inventory *inventory, struct ncref_folder folder,
                           struct ncref_error *err);

#endif

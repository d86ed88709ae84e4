/* Deleting a store, in a way that a later copy can finish. */
#ifndef NCREF_COPY_DESTINATION_CLEAR_H
#define NCREF_COPY_DESTINATION_CLEAR_H

#include "copy/destination/inventory.h"

/* Deletes what the inventory accounts for, and so nothing that was put into `folder` since. It
 * leaves a void marker. Metadata goes first and from the root down, so whatever still opens
 * meanwhile is complete. */
int ncref_clear_store(const char *folder, const struct ncref_inventory *inventory,
                      struct ncref_error *err);

/* Deletes a local folder that has been cleared, with its marker and locks. */
int ncref_clear_folder(const char *folder, struct ncref_error *err);

#endif

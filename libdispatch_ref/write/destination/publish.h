/* Writes a store's metadata, once all its chunks are there. */
#ifndef NCREF_WRITE_DESTINATION_PUBLISH_H
#define NCREF_WRITE_DESTINATION_PUBLISH_H

#include "write/output/keys.h"
#include "write/output/output.h"

/* Whatever opens must be complete, so the documents go from the deepest up, a level at a time.
 * `confirm` must succeed before the first of them. Zarr v2's attributes open nothing, and are on
 * their way while it runs. */
int ncref_publish(const struct ncref_output *output, struct ncref_folder folder,
                  int (*confirm)(void *context, struct ncref_error *err), void *context,
                  struct ncref_error *err);

#endif

/* Small jobs in the target, be it a local folder or a prefix in a bucket. */
#ifndef NCREF_COPY_TARGET_H
#define NCREF_COPY_TARGET_H

#include "base/block.h"

/* Writes text so that it survives a power cut. */
int ncref_target_put(const char *folder, const char *key, const char *text,
                     struct ncref_error *err);
/* Reads a short object into a new block. */
int ncref_target_get(const char *folder, const char *key, struct ncref_block *text,
                     struct ncref_error *err);

/* Keys to delete. Starts zeroed but for `folder`. */
struct ncref_doomed {
    const char *folder;
    char **keys;
    size_t count;
    size_t capacity;
};

int ncref_doomed_add(struct ncref_doomed *doomed, const char *key, struct ncref_error *err);
/* Deletes the keys unless `status` is a failure, and forgets them. Returns the first failure. */
int ncref_doomed_delete(struct ncref_doomed *doomed, int status, struct ncref_error *err);

/* Fails if a file at any depth has a name that Zarr would not give it. */
int ncref_target_check_only_zarr(const char *folder, struct ncref_error *err);

/* Deletes all but the key `spared`. Metadata goes first and from the root down, so whatever still
 * opens meanwhile is complete. */
int ncref_target_clear(const char *folder, const char *spared, struct ncref_error *err);

#endif

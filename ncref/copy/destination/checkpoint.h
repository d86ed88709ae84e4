/* Which local files have surely reached the disk. In a bucket all this does nothing.
 *
 * A file that was renamed into place survives a kill, but a power cut may leave it partial. Rather
 * than sync each, a rank syncs the file system now and then, and keeps a stamp in the destination:
 * its machine's boot id, and the time before which its files are safe. */
#ifndef NCREF_COPY_DESTINATION_CHECKPOINT_H
#define NCREF_COPY_DESTINATION_CHECKPOINT_H

#include "copy/destination/files.h"

struct ncref_checkpoints;

/* Comes before the rank's first object. *checkpoints may be null afterwards. */
int ncref_checkpoints_start(const char *destination, struct ncref_checkpoints **checkpoints,
                            struct ncref_error *err);
/* Frees `checkpoints`. Unless `status` is a failure, syncs all that was written and removes the
 * stamp. Returns the first failure. */
int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err);

/* Finds the stamps in the folder of `stamps`, and the time before which files can be trusted. A
 * stamp of this machine since its last start casts no doubt: its files are in memory at least. */
int ncref_checkpoint_read(struct ncref_keys *stamps, int64_t *safe_before_ns,
                          struct ncref_error *err);

int ncref_checkpoint_flush(const char *destination, struct ncref_error *err);

#endif

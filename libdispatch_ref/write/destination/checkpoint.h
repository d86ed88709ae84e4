/* Which local files have surely reached the disk. In a bucket all this does nothing.
 *
 * A file that was renamed into place survives a kill, but a power cut may leave it partial. Rather
 * than sync each, a process syncs the file system now and then, and keeps a stamp in the
 * destination: its machine's boot id, and the time before which its files are safe. */
#ifndef NCREF_WRITE_DESTINATION_CHECKPOINT_H
#define NCREF_WRITE_DESTINATION_CHECKPOINT_H

#include "write/destination/keys.h"
#include "write/destination/ticker.h"

struct ncref_checkpoints {
    const struct ncref_settings *settings;
    const char *destination;
    int folder; /* open from the start, since syncfs reports only the errors after that */
    char key[sizeof NCREF_STAMP_PREFIX + 20];
    struct ncref_ticker ticker;
    struct ncref_error error; /* the ticker's first failure */
};

/* Comes before the first object. Each process of a copy gives another `share`. */
int ncref_checkpoints_start(const struct ncref_settings *settings,
                            struct ncref_checkpoints *checkpoints, const char *destination,
                            size_t share, struct ncref_error *err);
/* Follows every start. Unless `status` is a failure, syncs all that was written and removes the
 * stamp. Returns the first failure. */
int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err);

/* Finds the stamps, and the time before which files can be trusted. A stamp of this machine since
 * its last start casts no doubt: its files are in memory at least. */
int ncref_checkpoint_read(const struct ncref_settings *settings, const char *destination,
                          struct ncref_keys *stamps, int64_t *safe_before_ns,
                          struct ncref_error *err);

/* Syncs the file system once. */
int ncref_checkpoint_flush(const char *destination, struct ncref_error *err);

#endif

/* Going on from the objects that an earlier run of the same copy left in the destination.
 *
 * A local file that was renamed into place survives a kill, but a power cut may leave it partial.
 * Rather than sync each, a process syncs the file system now and then, and keeps a stamp in the
 * destination: its machine's boot id, and the time before which its files are safe. */
#ifndef NCREF_WRITE_DESTINATION_RESUME_H
#define NCREF_WRITE_DESTINATION_RESUME_H

#include "base/observer.h"
#include "io/cloud/abandoned.h"
#include "write/destination/ticker.h"
#include "write/output/keys.h"
#include "write/output/output.h"

struct ncref_checkpoints {
    struct ncref_folder folder;
    int opened; /* the folder, from the start, since syncfs reports only the errors after that */
    char key[sizeof NCREF_STAMP_PREFIX + 20];
    struct ncref_ticker ticker;
    struct ncref_error error; /* the ticker's first failure */
};

/* Keeps the stamp, from before the first object. Each process of a copy gives another `share`. In a
 * bucket it does nothing. */
int ncref_checkpoints_start(struct ncref_checkpoints *checkpoints, struct ncref_folder folder,
                            size_t share, struct ncref_error *err);
/* Follows every start. Unless `status` is a failure, syncs all that was written and removes the
 * stamp. Returns the first failure. */
int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err);

/* Marks the objects that are in place as written, and deletes what may be partial. */
int ncref_resume(const struct ncref_output *output, struct ncref_folder folder,
                 const struct ncref_observer *observer, struct ncref_error *err);

/* Aborts a bucket's unfinished uploads. A copy is right without this, so a failure is only noted.
 */
void ncref_abort_uploads(struct ncref_folder folder, ncref_key_filter *is_own, const void *context,
                         const struct ncref_observer *observer);

#endif

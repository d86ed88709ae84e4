/* Lets one copy at a time write to a folder, be it local or in a bucket.
 *
 * A copy writes a file whose name no other has, and then lists the folder. Of two copies at least
 * one sees the other's file, and steps back. That needs neither file locks, which cluster file
 * systems often lack, nor conditional writes, which some servers ignore.
 *
 * The name tells the process, so on its own machine a killed copy's lock counts for nothing. For
 * other machines the file is written again and again, and it expires if that stops. */
#ifndef NCREF_WRITE_DESTINATION_LOCK_H
#define NCREF_WRITE_DESTINATION_LOCK_H

#include "base/observer.h"
#include "write/destination/timer.h"
#include "write/output/keys.h"

#include <stdatomic.h>

#define NCREF_COPY_MARKER ".ncref-copy" /* see marker.c */
#define NCREF_STAGING_NAME ".ncref-new" /* see staging.c */
#define NCREF_LOCK_NAME_BYTES 96

/* Starts zeroed, and does not move while it is held. */
struct ncref_lock {
    struct ncref_folder folder; /* has no location unless the lock is held */
    uint64_t copy_id;
    char name[NCREF_LOCK_NAME_BYTES]; /* of the file, and also its text */
    struct ncref_timer timer;
    pthread_mutex_t renewing;
    _Atomic int64_t renewed_s;
    atomic_bool is_lost;
};

/* What lay directly in the folder when it was locked, apart from locks. */
struct ncref_contents {
    bool has_marker;
    bool is_zarr;
    bool has_drafts; /* files that a killed process did not finish */
    bool has_other;
};

/* The caller releases the lock, also after a failure. */
int ncref_lock_acquire(struct ncref_lock *lock, struct ncref_folder folder, uint64_t copy_id,
                       const struct ncref_observer *observer, struct ncref_contents *contents,
                       struct ncref_error *err);
/* Tells whether the folder lacks a lock. One that may not be read counts as there. */
int ncref_lock_is_absent(struct ncref_folder folder, const char *name, bool *is_absent,
                         struct ncref_error *err);
/* For the copy's other processes, which may outlive the one that acquired the lock. */
int ncref_lock_join(struct ncref_lock *lock, struct ncref_folder folder, uint64_t copy_id,
                    struct ncref_error *err);

/* Comes before each write, on any thread but the pool's. Fails if the lock was lost, as while the
 * process was suspended. It takes a request only if the lock is overdue for renewal. */
int ncref_lock_check(struct ncref_lock *lock, struct ncref_error *err);

/* Deletes the file, and in the same round trip `other_key` unless that is null. Does nothing if the
 * lock is not held. */
int ncref_lock_release(struct ncref_lock *lock, const char *other_key, struct ncref_error *err);

bool ncref_key_is_lock_or_marker(const char *key);

/* Changes when the machine starts again. Empty if it is not known. */
struct ncref_boot_id {
    char text[40];
};
struct ncref_boot_id ncref_boot_id(void);

#endif

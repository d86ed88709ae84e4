/* Lets one copy at a time write to a folder, be it local or in a bucket.
 *
 * A copy writes a file whose name no other has, and then lists the folder. Of two copies at least
 * one sees the other's file, and steps back. That needs neither file locks, which cluster file
 * systems often lack, nor conditional writes, which some servers ignore.
 *
 * The name tells the process, so on its own machine a killed copy's lock counts for nothing. For
 * other machines the file is written again and again, and it expires if that stops. */
#ifndef NCREF_COPY_DESTINATION_LOCK_H
#define NCREF_COPY_DESTINATION_LOCK_H

#include "copy/destination/files.h"

struct ncref_lock;

/* `folder` is borrowed. All ranks of a copy give the same `copy_id`. `contents` gets what the
 * listing showed. The caller releases *lock, also after a failure. */
int ncref_lock_acquire(const char *folder, uint64_t copy_id, struct ncref_contents *contents,
                       struct ncref_lock **lock, struct ncref_error *err);
/* For the other ranks, which may outlive the one that acquired the lock. */
int ncref_lock_join(const char *folder, uint64_t copy_id, struct ncref_lock **lock,
                    struct ncref_error *err);

/* Comes before each write, on any thread but the pool's. Fails if the lock was lost, as while the
 * process was suspended. It takes a request only if the lock is overdue for renewal. */
int ncref_lock_check(struct ncref_lock *lock, struct ncref_error *err);

/* The file's name, which is also its text. */
const char *ncref_lock_name(const struct ncref_lock *lock);
bool ncref_key_is_lock(const char *key);

/* Deletes the file, and in the same round trip `other_key` unless that is null. Frees *lock, which
 * may be null, and sets it to null. */
int ncref_lock_release(struct ncref_lock **lock, const char *other_key, struct ncref_error *err);

#endif

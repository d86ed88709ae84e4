/* The folder or prefix that a store is written to, from locking it to publishing the store.
 *
 * The calls come in the order in which they stand here, and the objects are written to `folder`
 * between ncref_destination_prepare and ncref_destination_publish. */
#ifndef NCREF_WRITE_DESTINATION_DESTINATION_H
#define NCREF_WRITE_DESTINATION_DESTINATION_H

#include "write/destination/lock.h"
#include "write/destination/marker.h"
#include "write/destination/staging.h"
#include "write/output/output.h"

/* What the other processes of a copy must know of the first one's work. It holds no pointers. */
struct ncref_claim {
    uint64_t copy_id;
    struct ncref_digests digests; /* the caller sets these before ncref_destination_prepare */
    bool is_staged_beside, is_staged_inside;
};

/* The caller zeroes it and fills the first part, which is borrowed. */
struct ncref_destination {
    const struct ncref_settings *settings;
    const char *location;
    struct ncref_output *output;
    const struct ncref_observer *observer;
    bool overwrites;
    /* Has the last word before the store in `folder` is replaced. `token` is a file in there whose
     * text is its name, which no other file has. */
    int (*check_replacement)(void *context, const char *folder, const char *token,
                             struct ncref_error *err);
    void *context;

    struct ncref_claim claim;
    struct ncref_contents contents; /* of `folder` */
    struct ncref_staging staging;   /* zeroed for a bucket */
    struct ncref_folder folder;     /* where objects go: `location`, or a staging folder */
    struct ncref_lock *lock;        /* on that folder; one of the next two */
    struct ncref_lock location_lock, staging_lock;
};

/* Keeps other copies out. It destroys nothing, so the caller's own checks may still be running. */
int ncref_destination_lock(struct ncref_destination *destination, struct ncref_error *err);

/* Refuses what is there, makes way for the new store, or marks the objects of an earlier run as
 * written. */
int ncref_destination_prepare(struct ncref_destination *destination, struct ncref_error *err);

/* Another process calls this in place of those two. `share` is its number, for the message. */
int ncref_destination_join(struct ncref_destination *destination, const struct ncref_claim *claim,
                           size_t share, struct ncref_error *err);

/* For objects that may be wrong: makes sure that no later run resumes from them. */
int ncref_destination_invalidate(struct ncref_destination *destination, struct ncref_error *err);

/* Writes the metadata, puts a staged store in the old one's place, and unlocks. */
int ncref_destination_publish(struct ncref_destination *destination, struct ncref_error *err);

/* Gives up the locks that are left. */
void ncref_destination_reset(struct ncref_destination *destination);

#endif

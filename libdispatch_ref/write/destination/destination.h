/* The folder or prefix that a store is written to, from locking it to publishing the store.
 *
 * The calls come in the order in which they stand here. */
#ifndef NCREF_WRITE_DESTINATION_DESTINATION_H
#define NCREF_WRITE_DESTINATION_DESTINATION_H

#include "write/destination/lock.h"
#include "write/output/output.h"

/* A destination's folders. A bucket has only the first; see staging.c for the others. */
enum ncref_place {
    NCREF_FINAL,  /* the one that the user named */
    NCREF_BESIDE, /* a staging folder beside it */
    NCREF_INSIDE, /* or inside it */
    NCREF_ASIDE,  /* the old store, halfway through a swap that takes two steps */
    NCREF_MOVING, /* the new store, while its entries move up */
    NCREF_PLACES
};

struct ncref_sha256 {
    char hex[65];
};

/* What all processes of a copy have in common. It holds no pointers, so it can be sent. */
struct ncref_copy_state {
    uint64_t id;
    char lock_name[NCREF_LOCK_NAME_BYTES]; /* of the first process */
    enum ncref_place place;                /* where objects go */
    /* The caller sets the rest before ncref_destination_prepare. Two runs with the same digests
     * write the same objects. */
    struct ncref_sha256 plan_digest, source_digest;
    bool is_source_local;
};

/* The caller zeroes it and fills the first part, which is borrowed. */
struct ncref_destination {
    const char *typed; /* as the user typed it */
    struct ncref_output *output;
    const struct ncref_observer *observer;
    bool overwrites;
    /* A program writes it: arrays come and grow after ncref_destination_prepare, and nothing
     * resumes. The caller sets no digests. */
    bool grows;
    /* May forbid that the store in `folder` is replaced. `token` is a file in there whose text is
     * its name, which no other file has. May be null. */
    int (*check_replacement)(void *context, const char *folder, const char *token,
                             struct ncref_error *err);
    void *context;
    const struct ncref_settings *settings; /* not needed by ncref_destination_init */

    char *paths[NCREF_PLACES];
    struct ncref_copy_state state;
    struct ncref_folder folder;     /* the one at `state.place` */
    struct ncref_contents contents; /* of that folder */
    struct ncref_lock *lock;        /* on that folder; one of the next two */
    struct ncref_lock final_lock, staging_lock;
    struct ncref_map shown;    /* of a store that grows: the keys of its documents, to their text */
    struct ncref_item *marked; /* the groups and arrays that the marker names */
};

/* Only makes the paths. The caller resets the destination, also after a failure. */
int ncref_destination_init(struct ncref_destination *destination, struct ncref_error *err);

/* Fails if a store above the destination describes it in its consolidated metadata, by which
 * readers would go on decoding the new chunks, or is a group that cannot hold a member of this
 * format. If the name that the user typed is a symbolic link, the stores above that count too. */
int ncref_destination_check_parents(const struct ncref_destination *destination,
                                    struct ncref_error *err);

/* Keeps other copies out. It destroys nothing, so checks may still be running. */
int ncref_destination_lock(struct ncref_destination *destination, struct ncref_error *err);

/* Refuses what is there, makes room for the new store, or marks the objects of an earlier run as
 * written. */
int ncref_destination_prepare(struct ncref_destination *destination, struct ncref_error *err);

/* Another process sets `state` to the first one's, and calls this after each of the last two. So it
 * shows that it can write there before anything is deleted. `share` is its number. */
int ncref_destination_join(struct ncref_destination *destination, size_t share,
                           struct ncref_error *err);

/* Calls `write`, which puts objects into `folder`. A later run can resume from them, even after a
 * power cut. Each process of a copy gives another `share`. */
int ncref_destination_fill(const struct ncref_destination *destination, size_t share,
                           int (*write)(void *context, struct ncref_error *err), void *context,
                           struct ncref_error *err);

/* For objects that may be wrong: makes sure that no later run resumes from them. */
int ncref_destination_invalidate(struct ncref_destination *destination, struct ncref_error *err);

/* Comes before each showing of a store that grows: checks the marker, and has it name the groups
 * and arrays of `output`. In a bucket, objects may still be on their way. */
int ncref_destination_mark(struct ncref_destination *destination, struct ncref_error *err);
/* Writes the metadata, and puts a staged store in the old one's place. For a store that grows it
 * may be repeated with a new `output`, and then writes the documents that have changed. */
int ncref_destination_show(struct ncref_destination *destination, struct ncref_error *err);
/* Deletes the metadata of a store that grows, so that nothing opens until it is shown again. */
int ncref_destination_hide(struct ncref_destination *destination, struct ncref_error *err);
/* Deletes a prepared store that was never shown, as far as it can. An old local one stays. */
void ncref_destination_abandon(struct ncref_destination *destination);

/* Shows the store for the last time, and unlocks. */
int ncref_destination_publish(struct ncref_destination *destination, struct ncref_error *err);

/* Gives up the locks that are left. */
void ncref_destination_reset(struct ncref_destination *destination);

#endif

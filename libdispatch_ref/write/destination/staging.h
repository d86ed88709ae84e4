/* The hidden folder in which the replacement of a local store is built, and how it gets in place.
 *
 * It lies beside the destination, and the two are swapped at once. Where the destination must stay
 * the folder that it is, such as a mount point, it lies inside, and its entries move up once the
 * old ones are deleted. The names are fixed, so that the next copy finds what a killed one left. */
#ifndef NCREF_WRITE_DESTINATION_STAGING_H
#define NCREF_WRITE_DESTINATION_STAGING_H

#include "write/destination/lock.h"
#include "write/output/output.h"

/* The caller zeroes it and fills the first part. In a bucket that part stays zeroed too. */
struct ncref_staging {
    struct ncref_folder destination;
    const struct ncref_output *output;
    const struct ncref_observer *observer;

    char *beside;
    char *inside;
    char *aside;  /* the old store, halfway through a swap that takes two steps */
    char *moving; /* the new store, while its entries move up */
};

/* Only makes the names. The caller resets `staging`, also after a failure. */
int ncref_staging_init(struct ncref_staging *staging, struct ncref_error *err);
void ncref_staging_reset(struct ncref_staging *staging);

/* Whether one of those folders exists. One outside the destination must belong to this user. */
bool ncref_staging_has(const struct ncref_staging *staging, const char *path);

/* These two finish what a kill interrupted. The first puts the old store back after half a swap,
 * and the second moves up the entries of `moving`. */
void ncref_staging_restore(const struct ncref_staging *staging);
int ncref_staging_move_up(const struct ncref_staging *staging, struct ncref_error *err);

/* Finds the staging folder or makes it. *path is `beside` or `inside`. */
int ncref_staging_open(const struct ncref_staging *staging, const char **path,
                       struct ncref_error *err);

/* Puts the complete store that `lock` is on in the old one's place, and releases that lock. Both
 * folders hold a lock's file of the same name, so the destination stays locked throughout. */
int ncref_staging_commit(const struct ncref_staging *staging, struct ncref_lock *lock,
                         struct ncref_lock *destination_lock, struct ncref_error *err);

/* Deletes the folders that earlier copies left. */
void ncref_staging_tidy(const struct ncref_staging *staging);

#endif

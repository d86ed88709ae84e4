/* Making the destination this copy's own: locking it, and refusing it, replacing it, or finding
 * what an earlier run did. */
#ifndef NCREF_COPY_DESTINATION_CLAIM_H
#define NCREF_COPY_DESTINATION_CLAIM_H

#include "copy/destination/lock.h"
#include "copy/destination/staging.h"
#include "copy/destination/survey.h"

/* The caller zeroes it and fills the first part, which is borrowed. */
struct ncref_claim {
    const char *destination;
    struct ncref_copy_plan *plan;
    const struct ncref_survey *survey;
    const struct ncref_trial *trial;
    bool overwrites;

    uint64_t copy_id;
    struct ncref_staging staging; /* zeroed for a bucket */
    const char *folder;           /* where this copy writes: the destination, or a staging folder */
    struct ncref_lock *lock;      /* on that folder */
    struct ncref_lock *outer_lock; /* on the destination, if that is another folder */
};

/* For rank 0. If it resumes, it sets the arrays' `done`. */
int ncref_claim_take(struct ncref_claim *claim, struct ncref_error *err);

/* Collective, after that. Another rank fails unless it has made the same plan, and finds the marker
 * that rank 0 wrote. */
int ncref_claim_share(struct ncref_claim *claim, struct ncref_error *err);

/* Before the metadata is written: fails unless the source is still what was surveyed, and the
 * folder is still this copy's. Chunks that may be mixed are then never resumed from. */
int ncref_claim_confirm(struct ncref_claim *claim, struct ncref_error *err);

/* After it: puts a staged store in the old one's place, and removes the marker and the lock. */
int ncref_claim_commit(struct ncref_claim *claim, struct ncref_error *err);

/* Gives up the locks that are left. */
void ncref_claim_reset(struct ncref_claim *claim);

#endif

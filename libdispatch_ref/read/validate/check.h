/* What the parts of validate/ share. A check is a round of requests that tells whether a target or
 * an array is still the right version, while replies wait for it. */
#ifndef NCREF_READ_VALIDATE_CHECK_H
#define NCREF_READ_VALIDATE_CHECK_H

#include "base/checked.h"
#include "base/list.h"
#include "model/batch.h"
#include "model/dataset.h"
#include "read/cache/lock.h"

/* A reader's state. A forked child keeps the targets, so that it reads the same versions. */
struct ncref_validator {
    const struct ncref_dataset *dataset;
    struct ncref_background *background;
    struct ncref_link checks; /* that are under way */

    struct ncref_map targets[2];      /* those that a set names, and keys of the store */
    struct ncref_map sampled_folders; /* filled when the first target is needed */
    bool has_sampled_folders;
    /* What the latest target to reply turned out to be. */
    enum { NCREF_VERSION_UNSEEN, NCREF_VERSION_SCANNED, NCREF_VERSION_OTHER } last_version;

    struct ncref_map watches;    /* by the address of what each watches */
    struct ncref_link unchecked; /* those with requests that no check follows yet */
};

/* It lives inside its owner's struct, which fills the first part. */
struct ncref_check {
    struct ncref_validator *validator;
    struct ncref_key_batch batch; /* not empty */
    /* Called after the last reply. It may free or restart the check. */
    void (*done)(struct ncref_check *check);

    struct ncref_link among_checks; /* listed while it is under way */
    size_t unfinished;
};

void ncref_check_start(struct ncref_check *check, enum ncref_priority priority);

/* A reply that waits for a check. It lives inside its owner's struct, and starts zeroed. */
struct ncref_waiter {
    /* `failure` is null if the reply has passed. */
    void (*resume)(struct ncref_waiter *waiter, const struct ncref_error *failure);
    struct ncref_link link;

    /* For a watch. */
    uint64_t first_check; /* the number of the earliest check that can cover the reply */
    int64_t replied_ns;   /* 0 if that check starts after the reply */
    int64_t placed_ns;
};

/* Empties a list of waiters, and then resumes each. */
void ncref_waiters_resume(struct ncref_link *waiters, const struct ncref_error *failure);

extern const struct ncref_error ncref_cancelled;

#endif

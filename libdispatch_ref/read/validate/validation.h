/* A reply's bytes are used, and an absent chunk reads as fill, only after these checks: the
 * fingerprint of its target (guard.h), and whether its Zarr array is still the one that was opened
 * (watch.h). */
#ifndef NCREF_READ_VALIDATE_VALIDATION_H
#define NCREF_READ_VALIDATE_VALIDATION_H

#include "read/validate/watch.h"

/* Ends the checks under way as the reader closes, or leaves them behind in a forked child. */
void ncref_validator_cancel(struct ncref_validator *validator);
void ncref_validator_abandon(struct ncref_validator *validator);

/* It lives inside its fetch, which zeroes it and fills the first part. */
struct ncref_validation {
    /* `refusal` is null if the reply may be used. */
    void (*done)(struct ncref_validation *validation, const struct ncref_error *refusal);
    struct ncref_validator *validator;
    struct ncref_target *target;
    bool is_expected; /* see ncref_ref */
    bool skips_guard; /* the caller asks only if the reply's version is known to pass that */

    const struct ncref_chunk_index *index; /* if the target is an object of a folder store */
    struct ncref_watch *watch;
    const struct ncref_request *reply;
    size_t step;
    struct ncref_waiter waiter;
};

/* `index` is the array's, if the target is an object of a folder store, and otherwise null. */
int ncref_validation_init(struct ncref_validation *validation,
                          const struct ncref_chunk_index *index, struct ncref_error *err);
/* The fetch's requests have been submitted. */
void ncref_validation_expect(struct ncref_validation *validation, enum ncref_priority priority);

/* Takes a reply that brought `bytes`, or says that the object is absent, and calls `done` at once
 * or later. It gives the lock up for checks that take time. `bytes` is null if they are no single
 * run of the target. */
void ncref_validation_ask(struct ncref_validation *validation, const struct ncref_request *reply,
                          const struct ncref_block *bytes);

#endif

/* What a reader knows of the files and objects that chunks lie in. */
#ifndef NCREF_READ_VALIDATE_TARGET_H
#define NCREF_READ_VALIDATE_TARGET_H

#include "io/disk/key.h"
#include "model/condition.h"
#include "read/validate/guard.h"

/* Each takes one request, and with the target's own check they must fit NCREF_CHECK_REQUESTS. */
#define NCREF_MOST_SAMPLES 12

/* A set of a Zarr store has fingerprints for only a sample of its objects, which stands for the
 * rest. */
struct ncref_samples {
    struct ncref_target *items[NCREF_MOST_SAMPLES];
    size_t count;
};

struct ncref_target {
    char *location;
    struct ncref_pin pin;                /* so that a change while the set is open is an error */
    const char *fingerprint;             /* or null */
    struct ncref_guard *guard;           /* null without a fingerprint */
    const struct ncref_samples *samples; /* or null */
    struct ncref_condition *condition;   /* or null */
    uint64_t least_size;                 /* see ncref_ref; 0 if its version is known otherwise */
    size_t number;                       /* in the order of first use */
    bool is_local;
    bool has_passed;   /* the version that is pinned has been validated */
    bool was_read;     /* the program has read from it */
    bool is_transient; /* an object of a store that only one fetch reads; that frees it */

    /* For the disk cache; see fetch/keep.h and fetch/lookup.h. */
    bool has_disk_key;
    struct ncref_disk_hash disk_key;
    struct ncref_version_probe *probe; /* that is under way, or null */
};

/* The target of a reference. Once a reader knows very many of a store's objects, a further one is
 * transient unless it `must_be_pinned`. */
int ncref_target_find(struct ncref_validator *validator, const struct ncref_ref *ref,
                      bool must_be_pinned, struct ncref_target **target, struct ncref_error *err);

/* Frees a transient target. */
void ncref_target_release(struct ncref_target *target);

/* Frees all targets and watches. */
void ncref_validator_reset(struct ncref_validator *validator);

#endif

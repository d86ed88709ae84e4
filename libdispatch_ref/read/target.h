/* What a reader knows of the files and objects that chunks lie in. Needs the engine's lock. */
#ifndef NCREF_READ_TARGET_H
#define NCREF_READ_TARGET_H

#include "io/io.h"
#include "read/engine.h"

/* With the target's own check, and one request for each, they stay within a check's limit. */
#define NCREF_MOST_WITNESSES 12

/* A set of a Zarr store has fingerprints for only some of its objects. They vouch for the rest. */
struct ncref_witnesses {
    struct ncref_target *items[NCREF_MOST_WITNESSES];
    size_t count;
};

struct ncref_target {
    char *location;
    struct ncref_pin pin;      /* so that a change while the set is open is an error */
    struct ncref_guard *guard; /* null without a fingerprint */
    const struct ncref_witnesses *witnesses; /* or null */
    size_t number;                           /* in the order of first use */
    bool is_local;
    bool has_passed;   /* the version that is pinned has been admitted */
    bool is_entered;   /* the program has read from it */
    bool is_transient; /* an object of a store that one request reads whole; its fetch frees it */
};

/* The target of a reference. Once a reader knows very many of a store's objects, a further one is
 * transient unless it `must_be_pinned`. */
int ncref_target_find(struct ncref_reader *reader, const struct ncref_ref *ref, bool must_be_pinned,
                      struct ncref_target **target, struct ncref_error *err);

/* Frees a transient target. */
void ncref_target_release(struct ncref_target *target);

void ncref_targets_reset(struct ncref_reader *reader);

#endif

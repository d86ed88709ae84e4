/* What a reader knows of the files and objects that chunks lie in. Needs the engine's lock. */
#ifndef NCREF_READ_TARGET_H
#define NCREF_READ_TARGET_H

#include "io/io.h"
#include "read/engine.h"

struct ncref_target {
    char *location;
    struct ncref_pin pin;      /* so that a change while the set is open is an error */
    struct ncref_guard *guard; /* null without a fingerprint */
    size_t number;             /* in the order of first use */
    bool is_local;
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

/* All that a reply must pass before its bytes become data, or its absence fill: the fingerprint of
 * its target (guard.h), and the watch of its Zarr array (watch.h). */
#ifndef NCREF_READ_ADMISSION_H
#define NCREF_READ_ADMISSION_H

#include "read/merge.h"
#include "read/waiter.h"

/* It lives inside its fetch. */
struct ncref_admission {
    /* `refusal` is null if the reply may be used. */
    void (*done)(struct ncref_admission *admission, const struct ncref_error *refusal);
    const struct ncref_store *store;
    const struct ncref_node *node; /* if the target is an object of a folder store */
    struct ncref_target *target;
    bool is_expected; /* see ncref_ref */
    struct ncref_watch *watch;
    const struct ncref_request *reply;
    size_t step;
    struct ncref_waiter waiter;
};

/* These need the engine's lock. The second follows the submission of the want's requests. */
int ncref_admission_init(struct ncref_admission *admission, const struct ncref_want *want,
                         struct ncref_error *err);
void ncref_admission_expect(struct ncref_admission *admission, enum ncref_priority priority);

/* Takes a reply that brought `bytes`, or says that the object is absent, and calls `done` at once
 * or later. It needs the lock, and gives it up for checks that take time. */
void ncref_admission_ask(struct ncref_admission *admission, const struct ncref_request *reply,
                         const struct ncref_block *bytes);

#endif

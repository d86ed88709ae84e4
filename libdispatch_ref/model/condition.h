/* The version that a target must be for its references to hold, as Icechunk records it with each
 * virtual chunk. Unlike a fingerprint, it covers no bytes, so a copy of the target fails it. */
#ifndef NCREF_MODEL_CONDITION_H
#define NCREF_MODEL_CONDITION_H

#include "io/io.h"
#include "model/index.h"

struct ncref_condition;

static inline bool ncref_ref_has_condition(const struct ncref_ref *ref)
{
    return ref->etag || ref->latest_time != 0;
}

/* Adds what a reference asks, if anything. *condition starts null, and is a malloc block. */
int ncref_condition_add(struct ncref_condition **condition, const struct ncref_ref *ref,
                        struct ncref_error *err);

/* Fails unless a reply with bytes came from such a version. `condition` may be null. */
int ncref_condition_check(const struct ncref_condition *condition,
                          const struct ncref_request *reply, struct ncref_error *err);

/* The same for the condition of one reference. */
int ncref_condition_check_ref(const struct ncref_ref *ref, const struct ncref_request *reply,
                              struct ncref_error *err);

#endif

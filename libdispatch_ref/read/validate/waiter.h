/* A reply that waits for a check of its version. */
#ifndef NCREF_READ_VALIDATE_WAITER_H
#define NCREF_READ_VALIDATE_WAITER_H

#include "base/checked.h"
#include "base/error.h"
#include "base/list.h"

/* It lives inside its owner's struct, and starts zeroed. */
struct ncref_waiter {
    /* `failure` is null if the reply has passed. */
    void (*resume)(struct ncref_waiter *waiter, const struct ncref_error *failure);
    struct ncref_link link;

    /* For a watch. */
    uint64_t first_check; /* the number of the earliest check that can vouch for the reply */
    int64_t replied_ns;   /* 0 if that check starts after the reply */
    int64_t placed_ns;
};

/* Takes a waiter out of its list, and resumes it. */
static inline void ncref_waiter_resume(struct ncref_link *link, const struct ncref_error *failure)
{
    struct ncref_waiter *waiter = NCREF_CONTAINER_OF(link, struct ncref_waiter, link);
    ncref_list_remove(link);
    waiter->resume(waiter, failure);
}

#endif

/* The first failure among threads. */
#ifndef NCREF_COPY_WRITE_FAILURE_H
#define NCREF_COPY_WRITE_FAILURE_H

#include "base/error.h"
#include "base/pool.h"

#include <stdatomic.h>

/* Starts zeroed. `error` is read only once all threads have ended. */
struct ncref_failure {
    atomic_bool has_happened;
    struct ncref_error error;
};

/* Does nothing for NC_NOERR. Otherwise wakes those who wait in the pool. */
static inline void ncref_failure_note(struct ncref_failure *failure, int status,
                                      const struct ncref_error *err)
{
    if (status == NC_NOERR || atomic_exchange(&failure->has_happened, true))
        return;
    failure->error = *err;
    failure->error.code = status;
    ncref_pool_notify();
}

static inline int ncref_failure_status(const struct ncref_failure *failure, struct ncref_error *err)
{
    if (!failure->has_happened)
        return NC_NOERR;
    *err = failure->error;
    return err->code;
}

#endif

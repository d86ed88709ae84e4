/* Waiting for a number of asynchronous operations to end. */
#ifndef NCREF_IO_COUNTDOWN_H
#define NCREF_IO_COUNTDOWN_H

#include "base/pool.h"

#include <stdatomic.h>

/* The waiter may be gone, and the counter with it, as soon as this has counted. */
static inline void ncref_count_down(atomic_size_t *remaining)
{
    if (atomic_fetch_sub(remaining, 1) == 1)
        ncref_pool_notify();
}

static inline bool ncref_countdown_is_over(const void *remaining)
{
    return atomic_load((const atomic_size_t *)remaining) == 0;
}

static inline void ncref_countdown_wait(atomic_size_t *remaining)
{
    ncref_pool_help_until(ncref_countdown_is_over, remaining);
}

#endif

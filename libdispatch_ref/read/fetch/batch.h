/* Entries that are asked for together, so that neighbours in a file can share a request. */
#ifndef NCREF_READ_FETCH_BATCH_H
#define NCREF_READ_FETCH_BATCH_H

#include "read/fetch/fetch.h"

/* Starts zeroed but for the first two, and must be submitted before the lock is given up. */
struct ncref_batch {
    struct ncref_fetcher *fetcher;
    enum ncref_priority priority;
    struct ncref_fetch_item *items; /* the budget counts their lengths meanwhile */
    size_t count;
    size_t capacity;
    struct ncref_ref ref; /* the latest that was looked up */
};

/* Starts the fetches, and leaves the batch empty. */
void ncref_batch_submit(struct ncref_batch *batch);

#endif

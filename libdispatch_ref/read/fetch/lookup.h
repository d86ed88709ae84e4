/* Looks for a batch's remote items in the disk cache before they are fetched.
 *
 * What is found counts only if it is of the version that the server shows now. Unless a reply has
 * told that already, a *probe* asks for one byte of the target, and is validated like any reply.
 * What is not found is claimed and fetched, or waits for the process that has claimed it. */
#ifndef NCREF_READ_FETCH_LOOKUP_H
#define NCREF_READ_FETCH_LOOKUP_H

#include "read/fetch/fetch.h"

/* With CACHE_DISK, makes the fetcher's batches go through the cache. */
void ncref_lookups_init(struct ncref_fetcher *fetcher);
/* Ends the probes, as the reader closes. */
void ncref_lookups_cancel(struct ncref_fetcher *fetcher);
/* Leaves all that is under way behind, in a forked child. */
void ncref_lookups_abandon(struct ncref_fetcher *fetcher);

#endif

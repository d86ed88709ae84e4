/* Fetching one run of bytes for one or more entries. Every function needs the engine's lock. */
#ifndef NCREF_READ_FETCH_H
#define NCREF_READ_FETCH_H

#include "read/merge.h"

/* Fetches what the wants span, in several requests if that is much more than `request_bytes`. Each
 * entry later arrives or fails. Takes a transient target over. */
void ncref_fetch_start(const struct ncref_want *wants, size_t count, uint64_t request_bytes,
                       enum ncref_priority priority);

/* The program now waits for a wanted entry. */
void ncref_fetch_promote(const struct ncref_entry *entry);

/* The entry no longer waits for its fetch or index, if it did. A fetch without entries is
 * cancelled. */
void ncref_fetch_withdraw(struct ncref_entry *entry);

#endif

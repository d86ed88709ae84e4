/* Finds the bytes that a pending entry needs. The parts above use fetch/ through this file. */
#ifndef NCREF_READ_FETCH_LOCATE_H
#define NCREF_READ_FETCH_LOCATE_H

#include "read/fetch/fetch.h"

/* The caller zeroes the fetcher first, and sets `may_fetch` before its first use. */
void ncref_fetcher_init(struct ncref_fetcher *fetcher, struct ncref_cache *cache);

/* Asks the chunk index where a pending entry is. It then has arrived or failed, or waits for a
 * page, or has an item in the batch. The caller pins it. */
void ncref_locate(struct ncref_entry *entry, struct ncref_batch *batch);

/* Puts the target and range of an entry's bytes in front of a message. */
void ncref_name_origin(const struct ncref_entry *entry, struct ncref_error *err);

#endif

/* Writes what a fetch brought to the disk cache. Each entry is kept by itself, so a later read
 * finds it however its own requests would be merged. */
#ifndef NCREF_READ_FETCH_KEEP_H
#define NCREF_READ_FETCH_KEEP_H

#include "read/fetch/fetch.h"

/* Gives a remote target its `disk_key`, unless memory runs out. */
void ncref_target_make_disk_key(struct ncref_target *target);
/* The key of an item whose target has one. */
struct ncref_disk_hash ncref_item_disk_key(const struct ncref_fetch_item *item);

struct ncref_keeper;

/* Takes over the claims on a fetch's items. Null if they are not to be kept. */
struct ncref_keeper *ncref_keeper_new(const struct ncref_settings *settings,
                                      const struct ncref_fetch_item *items, size_t count);
/* The fetch's requests have brought `bytes` from `offset` on, and they have been validated. Writes
 * them on the pool, and then calls `done` with the lock held. */
void ncref_keeper_write(struct ncref_keeper *keeper, const struct ncref_request *requests,
                        size_t request_count, uint64_t offset, const struct ncref_block *bytes,
                        void (*done)(void *context), void *context);
/* Releases the claims. */
void ncref_keeper_free(struct ncref_keeper *keeper);

#endif

/* Finding entries, and keeping them within their variable's limit and the process's total.
 * Every function needs the engine's lock. */
#ifndef NCREF_READ_CACHE_H
#define NCREF_READ_CACHE_H

#include "read/engine.h"

extern struct ncref_budget ncref_process_budget;

/* The part of CACHE_TOTAL that entries, bodies and reservations share. */
size_t ncref_budget_bytes(const struct ncref_budget *budget);
/* The part that is set aside for the unwanted bytes between merged ranges. */
size_t ncref_budget_gap_bytes(const struct ncref_budget *budget);
/* Counts memory that is, or is about to be, in use. */
void ncref_budget_charge(struct ncref_budget *budget, size_t bytes);
void ncref_budget_refund(struct ncref_budget *budget, size_t bytes);
/* Evicts the least recently used entries until `bytes` more fit. False if they still do not. */
bool ncref_budget_make_room(struct ncref_budget *budget, size_t bytes);
/* In a forked child. */
void ncref_budget_forget(struct ncref_budget *budget);

struct ncref_entry *ncref_cache_find(const struct ncref_cache *cache,
                                     const struct ncref_cell *cell);
/* A new entry that is wanted, or null if memory ran out. */
struct ncref_entry *ncref_cache_add(struct ncref_cache *cache, const struct ncref_cell *cell);
/* Evicts until the variable is within its limit. */
void ncref_cache_trim(struct ncref_cache *cache);
/* Makes a pinned entry, or none, the one that the variable read last. */
void ncref_cache_set_last(struct ncref_cache *cache, struct ncref_entry *entry);

void ncref_entry_pin(struct ncref_entry *entry);
/* May free the entry, as may the next two. */
void ncref_entry_unpin(struct ncref_entry *entry);
/* Files an entry as recently used, if nothing pins it and it has arrived. */
void ncref_entry_shelve(struct ncref_entry *entry);
/* Forgets an entry, and cancels a fetch that nothing else needs. No use may be waiting for it. */
void ncref_entry_drop(struct ncref_entry *entry);
/* Drops it as the variable's limit would, so that asking for it again makes the cache grow. */
void ncref_entry_evict(struct ncref_entry *entry);

/* Takes `decoded` over as the entry's values. */
void ncref_entry_set_values(struct ncref_entry *entry, struct ncref_block *decoded);
/* Of an entry that has both, each gives one up. No other use may be running. */
void ncref_entry_release_values(struct ncref_entry *entry);
void ncref_entry_release_bytes(struct ncref_entry *entry);

/* Takes `block` over, with one user. Null, with the block reset, if memory ran out. */
struct ncref_body *ncref_body_new(struct ncref_budget *budget, struct ncref_block *block);
void ncref_body_release(struct ncref_budget *budget, struct ncref_body *body);

#endif

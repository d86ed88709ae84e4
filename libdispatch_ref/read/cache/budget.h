/* Counting the memory of entries, replies and reservations against a limit. */
#ifndef NCREF_READ_CACHE_BUDGET_H
#define NCREF_READ_CACHE_BUDGET_H

#include "base/block.h"
#include "base/list.h"

/* Enough for a manifest and a shard's index, or for two variables that are read in turn. */
#define NCREF_LARGE_PAGES 2

struct ncref_budget {
    size_t total_bytes; /* 0 for the process's budget, which follows CACHE_TOTAL */
    size_t used_bytes;
    struct ncref_link by_age; /* entries that may be evicted, the least recently used first */
    struct ncref_entry *large_pages[NCREF_LARGE_PAGES]; /* pinned and not counted; newest first */
};

/* What the budget may count. The rest of the total is for gaps and for blocks that await reuse. */
size_t ncref_budget_bytes(const struct ncref_budget *budget);
/* What is set aside for the gaps between merged ranges. */
size_t ncref_budget_gap_bytes(const struct ncref_budget *budget);
/* Counts memory that is, or is about to be, in use. */
void ncref_budget_charge(struct ncref_budget *budget, size_t bytes);
void ncref_budget_refund(struct ncref_budget *budget, size_t bytes);

/* A reply's body, shared by the entries whose bytes lie in it. */
struct ncref_body {
    struct ncref_block block;
    size_t users;
};

/* Takes `block` over, with one user. Null, with the block reset, if memory ran out. */
struct ncref_body *ncref_body_new(struct ncref_budget *budget, struct ncref_block *block);
void ncref_body_release(struct ncref_budget *budget, struct ncref_body *body);

#endif

/* Read-ahead: when a variable's stream runs, and how far.
 *
 * A stream starts when a read misses and the reads so far form a loop. From then on it is steered
 * by results alone: hits refill it and let it grow, and a miss starts it anew or stops it. */
#ifndef NCREF_READ_AHEAD_AHEAD_H
#define NCREF_READ_AHEAD_AHEAD_H

#include "read/ahead/stream.h"

/* It also sets the fetcher's `may_fetch`, which keeps read-ahead out of unread targets. */
void ncref_ahead_init(struct ncref_ahead *ahead, enum ncref_readahead mode,
                      struct ncref_fetcher *fetcher);

/* What one read found. Starts zeroed. */
struct ncref_hit_counts {
    uint64_t cells;
    uint64_t misses;
    uint64_t hits;       /* on entries that were read ahead, */
    uint64_t first_step; /* the earliest of which was expected at this step */
};

/* A read is about to use an entry, which it has pinned. */
void ncref_ahead_note_use(struct ncref_ahead *ahead, struct ncref_entry *entry, bool is_new,
                          struct ncref_hit_counts *found);

/* A read has asked for all its cells. */
void ncref_ahead_after_read(struct ncref_ahead *ahead, struct ncref_var_cache *var_cache,
                            const struct ncref_selection *selection,
                            const struct ncref_hit_counts *found);

#endif

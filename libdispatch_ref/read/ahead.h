/* Read-ahead: when a variable's stream runs, and how far. Every function needs the engine's lock.
 *
 * A stream starts when a read misses and the reads so far form a loop. From then on it is steered
 * by results alone: hits refill it and let it grow, and a miss starts it anew or stops it. */
#ifndef NCREF_READ_AHEAD_H
#define NCREF_READ_AHEAD_H

#include "read/target.h"

/* What one read found. Starts zeroed. */
struct ncref_visit {
    uint64_t cells;
    uint64_t misses;
    uint64_t hits;       /* on entries that were read ahead, */
    uint64_t first_step; /* the earliest of which was expected at this step */
};

/* A read is about to use an entry, which it has pinned. */
void ncref_ahead_note_use(struct ncref_entry *entry, bool is_new, struct ncref_visit *visit);
/* The program reads from the entry's target. */
void ncref_ahead_note_target(const struct ncref_entry *entry);

/* A read has asked for all its cells. */
void ncref_ahead_after_read(struct ncref_cache *cache, const struct ncref_selection *selection,
                            const struct ncref_visit *visit);

/* Whether read-ahead may fetch from a target. `is_file` is false for an object of a store. */
bool ncref_ahead_may_enter(const struct ncref_entry *entry, const struct ncref_target *target,
                           bool is_file);

#endif

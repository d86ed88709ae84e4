/* Read-ahead: when a variable's stream runs, and how far.
 *
 * A stream starts when a read misses and the reads so far form a loop. From then on it is steered
 * by results alone: hits refill it and let it grow, and a miss starts it anew or stops it. */
#ifndef NCREF_READ_AHEAD_AHEAD_H
#define NCREF_READ_AHEAD_AHEAD_H

#include "read/ahead/guess.h"

/* A reader's read-ahead. */
struct ncref_ahead {
    enum ncref_readahead mode;
    struct ncref_streams streams;
    struct ncref_guesses guesses;
    struct ncref_link running;              /* the streams that have a cursor */
    const struct ncref_target *last_target; /* that the program entered, or null */
    size_t window;                          /* the cost that all streams may have queued */
    uint64_t refilled_us;
    uint64_t refilled_serial;
    bool has_waited; /* the program has, for read-ahead, since the last refill */
    bool may_cross;  /* into targets that the program has not read */
};

/* It also becomes the judge of which targets the fetcher may read ahead in. */
void ncref_ahead_init(struct ncref_ahead *ahead, enum ncref_readahead mode,
                      struct ncref_fetcher *fetcher);

/* What one read found. Starts zeroed. */
struct ncref_visit {
    uint64_t cells;
    uint64_t misses;
    uint64_t hits;       /* on entries that were read ahead, */
    uint64_t first_step; /* the earliest of which was expected at this step */
};

/* A read is about to use an entry, which it has pinned. */
void ncref_ahead_note_use(struct ncref_ahead *ahead, struct ncref_entry *entry, bool is_new,
                          struct ncref_visit *visit);

/* A read has asked for all its cells. */
void ncref_ahead_after_read(struct ncref_ahead *ahead, struct ncref_var_cache *var_cache,
                            const struct ncref_selection *selection,
                            const struct ncref_visit *visit);

#endif

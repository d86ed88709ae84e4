/* A stream is one variable's read-ahead. Its queue has the entries that were asked for ahead of the
 * program, in the order in which the program is expected to read them. */
#ifndef NCREF_READ_AHEAD_STREAM_H
#define NCREF_READ_AHEAD_STREAM_H

#include "read/ahead/pattern.h"
#include "read/fetch/locate.h"

/* An entry with what read-ahead knows of it. */
struct ncref_ahead_entry {
    struct ncref_fetch_entry fetched;
    struct ncref_stream *stream; /* null unless it is queued */
    struct ncref_link in_queue;  /* in the stream's `near` or `far` */
    size_t cost;                 /* roughly bytes, with more for a request of its own */
    uint64_t step;               /* the number of the read that is expected to need it */
    bool is_near;
};

static inline struct ncref_ahead_entry *ncref_ahead_entry_of(const struct ncref_entry *entry)
{
    return NCREF_CONTAINER_OF(entry, struct ncref_ahead_entry, fetched.cached);
}

struct ncref_stream {
    struct ncref_ahead *ahead;
    struct ncref_var_cache *var_cache;
    struct ncref_pattern seen;
    uint64_t seen_serial;     /* the reader's `serial` at this variable's last read or guess */
    struct ncref_link recent; /* in the reader's list */
    bool entered_target;      /* the program has gone on to a new one since the last read */
    uint64_t crossings;       /* from one target into the next, in a row */
    uint64_t read_cells;      /* of the last read */
    uint64_t hits;            /* entries that the program asked for, */
    uint64_t wasted;          /* and that it passed by */

    struct ncref_link near; /* entries not yet read, in the order expected: those to decode, */
    struct ncref_link far;  /* and those only to fetch */
    uint64_t near_bytes;
    uint64_t queued;
    uint64_t steps;

    /* The rest is valid while the stream runs, and so is in the reader's list of those that do. */
    struct ncref_link running;
    struct ncref_pattern expected; /* the loop, at the read that is being queued */
    struct ncref_walk walk;        /* through that read's cells */
    bool is_new;
    bool is_cautious;
    uint64_t depth;     /* the cells to keep queued */
    uint64_t refill_at; /* this many of them */
    uint64_t quota;     /* cells that this refill may still visit */
};

/* A reader's read-ahead. */
struct ncref_ahead {
    enum ncref_readahead mode;
    struct ncref_fetcher *fetcher;
    struct ncref_link recent;  /* all streams, the most recently read last */
    struct ncref_link running; /* those that follow a loop */
    uint64_t serial;           /* reads so far, but for those that took the short cut */
    size_t cost;               /* of all queued entries, */
    size_t window;             /* and the most that it may be */
    const struct ncref_target *last_target; /* that the program began to read, or null */
    uint64_t refilled_us;
    uint64_t refilled_serial;
    bool has_waited; /* the program has, for read-ahead, since the last refill */
    bool may_cross;  /* into targets that the program has not read */

    size_t variables_read; /* that are not coordinates */
    size_t coordinates_read;
    size_t variables_guessed;
    size_t next_variable; /* to guess */
    bool is_dataset_small;
    const struct ncref_group *guessed_group; /* whose coordinates were last guessed */
};

/* A variable's stream, made if need be. Null with read-ahead off, or if memory ran out. */
struct ncref_stream *ncref_stream_for(struct ncref_ahead *ahead, struct ncref_var_cache *var_cache);
/* In a forked child, no reader has anything queued. */
void ncref_streams_abandon_all(void);

/* The most `cost` that a reader may have queued. */
size_t ncref_ahead_widest_window(const struct ncref_ahead *ahead);

/* Queues a cell, unless the program has read it already. False if there is no room for it, or if it
 * cannot or may not be fetched. */
bool ncref_stream_request(struct ncref_stream *stream, const struct ncref_cell *cell,
                          struct ncref_batch *batch);

/* Takes an entry out of its queue, if it is in one. It counts as a hit or as wasted. */
void ncref_stream_remove(struct ncref_ahead_entry *entry, bool is_hit);

/* Empties the queue of entries expected before `step`. Those that arrived stay cached. */
void ncref_stream_retire(struct ncref_stream *stream, uint64_t step);

/* Has the pool decode the entries that are due soon. */
void ncref_stream_decode_ahead(struct ncref_stream *stream);

/* After a variable's first read: asks for the like part of small variables that are still unread,
 * or for all of them in a small data set. After a coordinate's, it asks for the other coordinates.
 */
void ncref_guess_other_variables(struct ncref_ahead *ahead, const struct ncref_var *read,
                                 const struct ncref_selection *selection);

#endif

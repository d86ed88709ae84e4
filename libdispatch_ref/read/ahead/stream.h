/* A stream is one variable's read-ahead. Its queue has the entries that were asked for ahead of the
 * program, in the order in which the program is expected to read them. */
#ifndef NCREF_READ_AHEAD_STREAM_H
#define NCREF_READ_AHEAD_STREAM_H

#include "read/ahead/pattern.h"
#include "read/fetch/batch.h"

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
    struct ncref_streams *streams;
    struct ncref_var_cache *var_cache;
    struct ncref_pattern seen;
    uint64_t seen_serial;     /* the streams' at this variable's last read or guess */
    struct ncref_link recent; /* in their list */
    bool entered_target;      /* since the last read was observed */
    uint64_t crossings;       /* from one target into the next, in a row */
    uint64_t read_cells;      /* of the last read */
    uint64_t hits;            /* entries that the program asked for, */
    uint64_t wasted;          /* and that it passed by */

    struct ncref_stream_cursor *cursor; /* null unless the stream is running */
    struct ncref_link running;          /* in the list of those that are */
    struct ncref_link near; /* entries not yet read, in the order expected: those to decode, */
    struct ncref_link far;  /* and those only to fetch */
    uint64_t near_bytes;
    uint64_t queued;
    uint64_t steps;
};

/* A reader's streams. */
struct ncref_streams {
    struct ncref_fetcher *fetcher;
    struct ncref_stream **by_variable; /* each is made on first need, and so is the array */
    size_t cost;                       /* of all queued entries */
    uint64_t serial;                   /* reads so far, but for those that took the short cut */
    struct ncref_link recent;          /* the most recently read last */
};

/* A variable's stream, made if need be. Null if memory ran out. */
struct ncref_stream *ncref_stream_for(struct ncref_streams *streams,
                                      struct ncref_var_cache *var_cache);
/* In a forked child, no reader has anything queued. */
void ncref_streams_abandon_all(void);
void ncref_streams_reset(struct ncref_streams *streams);

/* The most `cost` that a reader may have queued. */
size_t ncref_streams_widest_window(const struct ncref_streams *streams);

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

#endif

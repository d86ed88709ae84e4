/* A stream's queue: the entries that were asked for ahead of the program, in the order in which it
 * is expected to read them. Every function needs the engine's lock. */
#ifndef NCREF_READ_STREAM_H
#define NCREF_READ_STREAM_H

#include "read/locate.h"

/* How much read-ahead a reader may hold, in the units of `ahead_cost`: roughly bytes. */
size_t ncref_stream_widest_window(const struct ncref_reader *reader);

/* Queues a cell, unless the program has read it already. False if there is no room for it, or if it
 * cannot or may not be fetched. */
bool ncref_stream_request(struct ncref_cache *cache, const struct ncref_cell *cell,
                          struct ncref_batch *batch);

/* The program asks for a queued entry. It leaves the queue. */
void ncref_stream_consume(struct ncref_entry *entry);

/* Takes an entry out of its queue, if it is in one, as one that the program did not want. */
void ncref_stream_forget(struct ncref_entry *entry);

/* Empties the queue of entries expected before `step`. Those that arrived stay cached. */
void ncref_stream_retire(struct ncref_stream *stream, uint64_t step);

/* Has the pool decode the entries that are due soon. */
void ncref_stream_decode_ahead(struct ncref_cache *cache);

/* In a forked child. */
void ncref_streams_forget_all(void);

#endif

/* Delivering the entries of a read to its caller: a use for each, which copies or decodes the
 * values to their places. Every function needs the engine's lock. */
#ifndef NCREF_READ_DELIVER_H
#define NCREF_READ_DELIVER_H

#include "read/cache/cache.h"
#include "read/cells/scatter.h"

/* A call in progress, on its thread's stack. */
struct ncref_read_call {
    const struct ncref_read_buffer *buffer; /* null if it wants stored bytes */
    bool is_larger_than_cache; /* so keeping what it reads whole would only evict the rest */
    struct ncref_link deliveries;
    atomic_size_t pending; /* deliveries and other jobs */
    atomic_size_t wake_at; /* the `pending` that its thread waits for */
    atomic_int status;     /* the first failure */
    bool is_out_of_range;
    struct ncref_error *err;
};

/* `stored` receives the entry's bytes if the call has no buffer. False if memory ran out. */
bool ncref_read_call_add(struct ncref_read_call *call, struct ncref_entry *entry,
                         struct ncref_block *stored);
/* Ends a failed call's deliveries that still wait, and the fetches that only they needed. */
void ncref_read_call_abandon(struct ncref_read_call *call);
/* One of the call's jobs has ended. */
void ncref_read_call_count_down(struct ncref_read_call *call);

#endif

/* A use is one read's claim on one entry. It waits until the entry has arrived, and then runs on
 * the pool: it decodes the bytes if no one has, and delivers the values. Every function needs the
 * engine's lock. */
#ifndef NCREF_READ_USE_H
#define NCREF_READ_USE_H

#include "read/engine.h"
#include "read/scatter.h"

/* A call in progress, on its thread's stack. */
struct ncref_read_call {
    const struct ncref_destination *destination; /* null if it wants stored bytes */
    bool is_larger_than_cache; /* so keeping what it reads whole would only evict the rest */
    struct ncref_link uses;
    atomic_size_t pending;                 /* uses and other jobs */
    atomic_size_t wake_at;                 /* the `pending` that its thread waits for */
    atomic_int status;                     /* the first failure */
    const struct ncref_segment *unsettled; /* one whose absent chunks were passed over */
    bool is_out_of_range;
    struct ncref_error *err;
};

/* Adds a use, which pins the entry. `stored` receives its bytes if the call has no destination. */
int ncref_use_add(struct ncref_read_call *call, struct ncref_entry *entry,
                  struct ncref_block *stored, struct ncref_error *err);

/* Decodes an entry once it has arrived, with no call waiting. */
int ncref_use_in_background(struct ncref_entry *entry, enum ncref_priority priority,
                            struct ncref_error *err);

/* Ends a failed call's uses that still wait, and the fetches that only they needed. */
void ncref_read_call_abandon(struct ncref_read_call *call);
/* One of the call's jobs has ended. */
void ncref_read_call_count_down(struct ncref_read_call *call);

/* Whether a call waits for the entry. */
bool ncref_entry_is_awaited(const struct ncref_entry *entry);

/* Gives a wanted entry its state and lets its uses run. It may be evicted at once, unless pinned.
 */
void ncref_entry_arrive(struct ncref_entry *entry, enum ncref_entry_state state);
/* Fails the calls that wait for an entry, and drops it, so that the next read tries again. */
void ncref_entry_fail(struct ncref_entry *entry, const struct ncref_error *cause);
/* Drops an entry that no call waits for, with the background work that does. */
void ncref_entry_discard(struct ncref_entry *entry);

/* The uses that became ready while the lock was held, which ncref_engine_unlock hands the pool. */
void ncref_uses_take_all(struct ncref_jobs taken[NCREF_PRIORITIES]);
/* One of them, or null, for a thread that is about to wait: that spares waking another. */
struct ncref_job *ncref_uses_take_one(void);

#endif

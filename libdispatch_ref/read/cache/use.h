/* A use is a job that needs one entry. It pins the entry, waits until that has arrived, and then
 * runs on the pool, where it decodes the bytes if no other use has. */
#ifndef NCREF_READ_CACHE_USE_H
#define NCREF_READ_CACHE_USE_H

#include "read/cache/cache.h"

struct ncref_use {
    struct ncref_job job;
    const struct ncref_use_kind *kind;
    struct ncref_entry *entry;
    enum ncref_priority priority;
    bool keeps_values; /* in the cache; otherwise `deliver` may decode straight to the caller */
    size_t reserved_bytes;
    struct ncref_link in_waiters;
};

/* What a use is for: a read, a page that locates other entries, or read-ahead. */
struct ncref_use_kind {
    size_t size; /* of the struct that has the use as its first member */
    bool (*is_needed)(const struct ncref_use *use);
    /* Null unless a read waits for such uses. It may give the lock up meanwhile. */
    int (*deliver)(struct ncref_use *use, struct ncref_error *err);
    /* Optional. `failure` may be null. */
    void (*end)(struct ncref_use *use, const struct ncref_error *failure);
};

/* Null if memory ran out. The caller fills the rest of its struct before it gives the lock up. */
struct ncref_use *ncref_use_new(const struct ncref_use_kind *kind, struct ncref_entry *entry,
                                enum ncref_priority priority, bool keeps_values);
/* Ends and frees a use that is still among its entry's waiters. Any other ends by itself. */
void ncref_use_end(struct ncref_use *use, const struct ncref_error *failure);

/* Whether a read waits for the entry. */
bool ncref_entry_is_awaited(const struct ncref_entry *entry);

/* Gives a pending entry its state and lets its uses run. Unless pinned, it may be evicted at once.
 */
void ncref_entry_arrive(struct ncref_entry *entry, enum ncref_entry_state state);
/* Fails the uses that wait for an entry, and drops it, so that the next read tries again. */
void ncref_entry_fail(struct ncref_entry *entry, const struct ncref_error *cause);
/* The same for an entry that no read waits for. */
void ncref_entry_discard(struct ncref_entry *entry);

/* Needs a pin, but no lock. `decoded` stays empty if the bytes were decoded in place. */
int ncref_entry_decode(const struct ncref_entry *entry, struct ncref_block *decoded,
                       struct ncref_error *err);

#endif

/* Fetching one run of bytes for one or more entries. */
#ifndef NCREF_READ_FETCH_FETCH_H
#define NCREF_READ_FETCH_FETCH_H

#include "read/cache/cache.h"
#include "read/validate/validation.h"

/* An entry with what fetching knows of it. */
struct ncref_fetch_entry {
    struct ncref_entry cached;
    struct ncref_target *target; /* null if that is transient, or the bytes are inline */
    uint64_t offset;
    bool is_in_pieces;

    /* While it is pending, it waits for a fetch or for the page of the chunk index that locates it.
     */
    struct ncref_fetch *fetch;
    struct ncref_fetch_entry *page;
    struct ncref_link waiting;    /* among the fetch's entries, or the page's dependents */
    struct ncref_link dependents; /* if it is a page itself */
};

static inline struct ncref_fetch_entry *ncref_fetch_entry_of(const struct ncref_entry *entry)
{
    return NCREF_CONTAINER_OF(entry, struct ncref_fetch_entry, cached);
}

/* The entry of a `waiting` link. */
static inline struct ncref_fetch_entry *ncref_waiting_entry(const struct ncref_link *link)
{
    return NCREF_CONTAINER_OF(link, struct ncref_fetch_entry, waiting);
}

struct ncref_batch;

/* The state of lookup.h. */
struct ncref_lookups {
    /* Takes the items out of a batch that may be in the disk cache. Null without CACHE_DISK. */
    void (*take_items)(struct ncref_batch *batch);
    struct ncref_job job; /* `run` is null unless it is queued or running */
    struct ncref_link queues[NCREF_PRIORITIES];
    struct ncref_link waiting; /* for other processes */
    struct ncref_link probes;
    bool has_missed; /* a read has needed something that the cache lacked */
};

/* A reader's state for fetching. ncref_fetcher_init in locate.h sets it up. */
struct ncref_fetcher {
    struct ncref_cache *cache;
    struct ncref_validator validator;
    struct ncref_lookups lookups;
    /* Asked before an entry is fetched from a target. `is_file` is false for an object of a store.
     */
    bool (*may_fetch)(void *context, const struct ncref_entry *entry, struct ncref_target *target,
                      bool is_file, enum ncref_priority priority);
    void *context;
    /* Empties a list of waiting entries, and asks for each anew. */
    void (*locate_again)(struct ncref_fetcher *fetcher, struct ncref_link *entries);
};

/* The bytes that an entry needs. */
struct ncref_fetch_item {
    struct ncref_fetch_entry *entry;
    struct ncref_target *target;
    enum ncref_span span;
    uint64_t offset;
    uint64_t length; /* an estimate for a whole object */
    /* If set, `offset` is not in the target, but in the bytes that these give when joined. */
    const struct ncref_range *pieces;
    size_t piece_count;
    bool is_expected;
    bool may_be_absent;
    uint64_t object_bytes; /* the size that the target must have, or 0 */
};

/* Entries that are asked for together, so that neighbours in a file can share a request. Starts
 * zeroed but for the first two, and must be submitted before the lock is given up. */
struct ncref_batch {
    struct ncref_fetcher *fetcher;
    enum ncref_priority priority;
    bool skips_disk;                /* its items have been looked for in the disk cache */
    struct ncref_fetch_item *items; /* the budget counts their lengths meanwhile */
    size_t count;
    size_t capacity;
    struct ncref_ref ref; /* the latest that was looked up */
};

/* Starts the fetches, and leaves the batch empty. */
void ncref_batch_submit(struct ncref_batch *batch);

/* The index of the item's array if its target is an object of a folder store, or else null. */
static inline const struct ncref_chunk_index *
ncref_item_watched_index(const struct ncref_fetch_item *item)
{
    return item->may_be_absent ? item->entry->cached.cell.grid->segment->index : NULL;
}

/* Fetches the range that the items span, in several requests if that is much more than
 * `request_bytes`. Each entry later arrives or fails. Takes a transient target over. */
void ncref_fetch_start(struct ncref_fetcher *fetcher, const struct ncref_fetch_item *items,
                       size_t count, struct ncref_range range, uint64_t request_bytes,
                       enum ncref_priority priority);

/* The program now waits for a pending entry. */
void ncref_fetch_promote(const struct ncref_fetch_entry *entry);

/* The entry no longer waits for its fetch or page, if it did. A fetch without entries is
 * cancelled. */
void ncref_fetch_withdraw(struct ncref_fetch_entry *entry);

#endif

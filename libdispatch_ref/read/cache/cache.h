/* A reader's cache: an entry for each cell that is known or on its way, kept within its variable's
 * limit and the budget. It does not know where bytes come from or why they were asked for. */
#ifndef NCREF_READ_CACHE_CACHE_H
#define NCREF_READ_CACHE_CACHE_H

#include "read/cache/budget.h"
#include "read/cache/lock.h"
#include "read/cache/shortcut.h"

enum ncref_entry_state {
    NCREF_ENTRY_PENDING,  /* its bytes are on their way */
    NCREF_ENTRY_STORED,   /* `bytes` are here */
    NCREF_ENTRY_DECODING, /* and one thread is making `values` of them */
    NCREF_ENTRY_DECODED,  /* `values` are here; `bytes` may be too */
    NCREF_ENTRY_ABSENT,
};

struct ncref_entry {
    struct ncref_cell cell;
    struct ncref_var_cache *var_cache;
    struct ncref_entry *next_in_bucket;
    enum ncref_entry_state state;
    bool is_dropped;    /* no longer to be found, and freed with its last pin */
    bool was_read;      /* by the program, at least once */
    bool is_refetch;    /* its variable's limit had evicted it */
    bool is_exempt;     /* from that limit */
    bool reads_as_zero; /* it is absent, and not what its segment says */
    size_t pins;        /* while there are any, it keeps its memory */

    struct ncref_link by_age;      /* in the budget's list */
    struct ncref_link by_variable; /* in its variable's `kept` */
    size_t kept_bytes;             /* what it adds to its variable's, while it is there */
    struct ncref_link waiters;     /* uses, while it is pending or decoding */

    size_t length;
    const uint8_t *bytes;
    struct ncref_body *body; /* null for bytes that the data set holds */
    const uint8_t *values;
    struct ncref_block decoded; /* holds `values`, unless they are `bytes` */
};

/* One variable's part of the cache. */
struct ncref_var_cache {
    struct ncref_shortcut shortcut;
    struct ncref_cache *cache;
    const struct ncref_var *var;
    size_t limit_bytes;
    size_t kept_bytes;
    struct ncref_link kept;   /* least recently used first */
    struct ncref_entry *last; /* exempt from the limit; the short cut may point into it */
    struct ncref_ghost *ghosts;
    uint64_t evicted_bytes;
    struct ncref_stream *stream; /* a malloc block of ahead/, which is freed with this; or null */
    struct ncref_grid grids[];   /* one for each segment */
};

/* The owner zeroes it and fills the first part. */
struct ncref_cache {
    const struct ncref_dataset *dataset;
    struct ncref_budget *budget;
    size_t entry_bytes; /* of the struct in which the owner embeds an entry as the first member */
    void (*on_drop)(struct ncref_entry *entry);
    /* Puts where an entry's bytes came from in front of a message. */
    void (*name_origin)(const struct ncref_entry *entry, struct ncref_error *err);

    struct ncref_background background;
    uint64_t absent_reads;     /* cells that were delivered as fill */
    size_t chosen_limit_bytes; /* by the program, for variables without one of their own */
    struct ncref_var_slot {
        _Atomic(struct ncref_var_cache *) var_cache; /* made on first need */
        size_t chosen_limit_bytes;
    } * slots; /* for each variable */
    struct ncref_entry_table {
        struct ncref_entry **buckets;
        size_t bucket_count;
        size_t entry_count;
    } table;
};

int ncref_cache_init(struct ncref_cache *cache, struct ncref_error *err);
/* Leaves all entries behind, in a forked child. The chosen limits stay. */
void ncref_cache_abandon(struct ncref_cache *cache);
/* No entry may be left. */
void ncref_cache_reset(struct ncref_cache *cache);

/* A variable's cache, made if need be. Null if memory ran out. */
struct ncref_var_cache *ncref_cache_for(struct ncref_cache *cache, const struct ncref_var *var);

/* The same without the lock, and null if it has not been made. */
static inline struct ncref_var_cache *ncref_cache_peek(const struct ncref_cache *cache,
                                                       const struct ncref_var *var)
{
    return atomic_load_explicit(&cache->slots[var->index].var_cache, memory_order_acquire);
}

/* These serve ncref_reader_limit_cache and ncref_reader_cache_size. */
void ncref_cache_choose_limit(struct ncref_cache *cache, const struct ncref_var *var, size_t bytes);
size_t ncref_cache_limit(const struct ncref_cache *cache, const struct ncref_var *var);

/* Evicts the budget's oldest entries, of any reader, until `bytes` more fit. False if they do not.
 */
bool ncref_cache_make_room(const struct ncref_cache *cache, size_t bytes);

struct ncref_entry *ncref_cache_find(const struct ncref_var_cache *var_cache,
                                     const struct ncref_cell *cell);
/* A new entry that is pending, or null if memory ran out. The owner's part starts zeroed. */
struct ncref_entry *ncref_cache_add(struct ncref_var_cache *var_cache,
                                    const struct ncref_cell *cell);
/* Makes a pinned entry, or none, the one that the variable read last. */
void ncref_cache_set_last(struct ncref_var_cache *var_cache, struct ncref_entry *entry);

static inline struct ncref_budget *ncref_entry_budget(const struct ncref_entry *entry)
{
    return entry->var_cache->cache->budget;
}

void ncref_entry_pin(struct ncref_entry *entry);
/* May free the entry, as may the next two. */
void ncref_entry_unpin(struct ncref_entry *entry);
/* Marks an entry as recently used, if nothing pins it and it has arrived. */
void ncref_entry_touch(struct ncref_entry *entry);
/* Forgets an entry, and calls `on_drop`. No use may be waiting for it. */
void ncref_entry_drop(struct ncref_entry *entry);
/* Drops it as the variable's limit would, so that asking for it again makes the cache grow. */
void ncref_entry_evict(struct ncref_entry *entry);

/* Keeps a decoded page on top of the budget if it needs over half of that, until newer ones take
 * its place. Otherwise each read would evict it, and fetch it again. */
void ncref_entry_keep_if_large(struct ncref_entry *page);

/* Of an entry that has both, each gives one up. No other use may be running. */
void ncref_entry_release_values(struct ncref_entry *entry);
void ncref_entry_release_bytes(struct ncref_entry *entry);

#endif

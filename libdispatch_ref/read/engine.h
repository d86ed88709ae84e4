/* The state that the files of read/ share. One lock, taken by ncref_engine_lock, guards all of it
 * for every reader; it is never held while bytes are decoded or copied to a caller.
 *
 *   read.c    turns a read into uses of cells      cache.c   keeps entries within their limits
 *   ahead.c   adds the cells that come next        locate.c  asks the store where they are
 *   merge.c   decides what goes in one request     fetch.c   makes the requests
 *   use.c     decodes and delivers, on the pool    hot.c     spares small reads all of this
 *   admission.c holds replies back until they are known to be of the right version */
#ifndef NCREF_READ_ENGINE_H
#define NCREF_READ_ENGINE_H

#include "base/list.h"
#include "base/pool.h"
#include "base/settings.h"
#include "read/hot.h"
#include "read/pattern.h"

enum ncref_entry_state {
    NCREF_ENTRY_WANTED,   /* its bytes, or the index that locates them, are on their way */
    NCREF_ENTRY_STORED,   /* `bytes` are here */
    NCREF_ENTRY_DECODING, /* and one thread is making `values` of them */
    NCREF_ENTRY_DECODED,  /* `values` are here; `bytes` may be too */
    NCREF_ENTRY_ABSENT,
};

/* A reply's body, shared by the entries whose bytes lie in it. */
struct ncref_body {
    struct ncref_block block;
    size_t users;
};

/* What is known of one cell. */
struct ncref_entry {
    struct ncref_cell cell;
    struct ncref_cache *cache;
    struct ncref_entry *next_in_bucket;
    enum ncref_entry_state state;
    size_t pins;     /* uses of it; while there are any, it keeps its memory */
    bool is_orphan;  /* no longer to be found, and freed with its last pin */
    bool was_read;   /* by the program, at least once */
    bool is_refetch; /* its variable's limit had evicted it */

    struct ncref_link by_age;      /* among all entries that may be evicted */
    struct ncref_link by_variable; /* in its cache's `kept`, or its stream's `near` or `far` */
    size_t kept_bytes;             /* what it adds to its cache's, while in `kept` */

    /* While wanted. */
    struct ncref_link in_source; /* among the entries of `fetch`, or the dependents of `index` */
    struct ncref_fetch *fetch;
    struct ncref_entry *index;
    struct ncref_link dependents; /* of an index */
    struct ncref_link waiters;    /* uses; they also wait while it is decoding */

    struct ncref_target *target; /* null unless it is part of a larger object */
    uint64_t offset;
    size_t length;
    const uint8_t *bytes;
    struct ncref_body *body; /* null for bytes that the store holds */
    const uint8_t *values;
    struct ncref_block decoded; /* holds `values`, unless they are `bytes` */

    /* While it is in a stream. */
    size_t ahead_cost;
    uint64_t ahead_step;
    bool is_near;
};

/* A variable's read-ahead. */
struct ncref_stream {
    struct ncref_pattern seen;
    uint64_t seen_serial;     /* the reader's at this variable's last read or guess */
    struct ncref_link recent; /* in the reader's list */
    bool entered_target;      /* since the last read was observed */
    uint64_t crossings;
    uint64_t read_cells; /* of the last read */
    uint64_t hits;       /* entries that the program asked for, */
    uint64_t wasted;     /* and that it passed by */

    struct ncref_stream_cursor *cursor; /* null unless the stream is running */
    struct ncref_link running;          /* in the reader's list, for as long as it is */
    struct ncref_link near; /* entries not yet read, in the order expected: those to decode, */
    struct ncref_link far;  /* and those only to fetch */
    uint64_t near_bytes;
    uint64_t queued;
    uint64_t steps;
};

/* A variable's cache. */
struct ncref_cache {
    struct ncref_hot hot;
    struct ncref_reader *reader;
    const struct ncref_var *var;
    size_t limit_bytes;
    size_t kept_bytes;
    struct ncref_link kept;   /* least recently used first */
    struct ncref_entry *last; /* exempt from the limit, and perhaps what `hot` points into */
    struct ncref_ghost *ghosts;
    uint64_t evicted_bytes;
    struct ncref_stream stream;
    struct ncref_grid grids[]; /* one for each segment */
};

struct ncref_budget {
    size_t total_bytes; /* 0 for the process's, which follows CACHE_TOTAL */
    size_t used_bytes;
    struct ncref_link by_age;
};

#define NCREF_LIMIT_NOT_CHOSEN SIZE_MAX

struct ncref_reader {
    /* Fixed. */
    const struct ncref_dataset *dataset;
    bool is_strict;
    enum ncref_readahead readahead;
    size_t default_limit_bytes;
    size_t cap_bytes;
    struct ncref_budget *budget;
    struct ncref_budget own_budget;

    /* Kept by a forked child. */
    struct ncref_link among_readers;
    size_t chosen_limit_bytes;
    size_t *chosen_limits;            /* for each variable */
    struct ncref_map fingerprints;    /* by target; filled at the first one's use */
    struct ncref_map vouched_folders; /* and so is this */
    bool has_fingerprints;
    enum { NCREF_VERSION_UNSEEN, NCREF_VERSION_SCANNED, NCREF_VERSION_OTHER } last_version;
    struct ncref_map targets[2]; /* by name: those that a set names, and keys of the store */

    /* Abandoned by a forked child, since other threads were working on it. */
    _Atomic(struct ncref_cache *) *caches; /* for each variable; made on its first read */
    struct ncref_activity {
        struct ncref_entry **buckets;
        size_t bucket_count;
        size_t entry_count;
        atomic_size_t background; /* fetches and jobs that no read waits for */
        bool is_closing;
        struct ncref_link checks; /* of targets against their fingerprints */
        struct ncref_map watches; /* by the address of what each watches */

        uint64_t serial;           /* reads so far, but for those that took the short cut */
        struct ncref_link recent;  /* streams, the most recently read last */
        struct ncref_link running; /* those of them that have a cursor */
        const struct ncref_target *last_target; /* that the program entered, or null */
        size_t ahead_cost;
        size_t window;
        uint64_t refilled_us;
        uint64_t refilled_serial;
        bool has_waited;       /* for read-ahead, since the last refill */
        bool may_cross;        /* into targets that the program has not read */
        size_t variables_read; /* that are not coordinates */
        size_t variables_guessed;
        size_t next_guess;
    } now;
};

void ncref_engine_lock(void);
void ncref_engine_unlock(void);

/* The variable's cache, made if need be. Null if memory ran out. */
struct ncref_cache *ncref_reader_cache_locked(struct ncref_reader *reader,
                                              const struct ncref_var *var);

/* The size that the program chose for a variable's cache, or NCREF_LIMIT_NOT_CHOSEN. */
size_t ncref_reader_chosen_limit_locked(const struct ncref_reader *reader,
                                        const struct ncref_var *var);

/* A fetch or job of the reader's has ended. */
void ncref_reader_end_background_locked(struct ncref_reader *reader);

#endif

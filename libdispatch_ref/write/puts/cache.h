/* The objects of one writer that are in memory, and when each is packed, spooled, sent or fetched
 * again. One thread at a time makes these calls. After a failure only a reset is left. */
#ifndef NCREF_WRITE_PUTS_CACHE_H
#define NCREF_WRITE_PUTS_CACHE_H

#include "write/puts/sender.h"

/* Starts zeroed, and does not move. */
struct ncref_put_cache {
    struct ncref_sender sender;
    struct ncref_link objects; /* the oldest first */
    struct ncref_link held;    /* chunks that take memory, the least recently used first */
    struct ncref_link packing; /* chunks whose jobs have started, in that order */
    size_t held_bytes, packing_bytes;
    size_t largest_chunk_bytes;
    size_t claimed_bytes; /* see ncref_memory_claim */
};

/* The destination is prepared. */
int ncref_put_cache_init(struct ncref_put_cache *cache, struct ncref_destination *destination,
                         struct ncref_error *err);
/* Discards all that has not been written. */
void ncref_put_cache_reset(struct ncref_put_cache *cache);

/* Fails if anything has failed behind the program. */
int ncref_put_cache_check(struct ncref_put_cache *cache, struct ncref_error *err);
/* Has all later calls fail in this way, unless `status` is NC_NOERR. Returns it. */
int ncref_put_cache_note(struct ncref_put_cache *cache, int status, const struct ncref_error *err);

/* Whether readers can still open what the last sync showed. */
static inline bool ncref_put_cache_is_shown(const struct ncref_put_cache *cache)
{
    return cache->sender.destination->shown.count > 0;
}

/* The object at a position of a fixed array. One that is not in memory is fetched from below
 * `path`, unless that is null since all of it will be replaced. */
int ncref_put_cache_object(struct ncref_put_cache *cache, struct ncref_put_array *array,
                           const uint64_t *at, const char *path, struct ncref_put_object **object,
                           struct ncref_error *err);

/* A chunk with its values, which the caller then gives back, also after a failure of its own. One
 * that `is_full` starts being packed. */
int ncref_put_cache_take(struct ncref_put_cache *cache, struct ncref_put_object *object,
                         size_t slot, bool will_be_replaced, struct ncref_put_chunk **chunk,
                         struct ncref_error *err);
void ncref_put_cache_give_back(struct ncref_put_cache *cache, struct ncref_put_chunk *chunk,
                               bool is_full);

/* Sends the object if it has changed, and drops it from memory. */
int ncref_put_cache_release(struct ncref_put_cache *cache, struct ncref_put_object *object,
                            struct ncref_error *err);
/* Does so with the objects that a loop over the array's records has left behind unfinished. */
int ncref_put_cache_release_passed(struct ncref_put_cache *cache, struct ncref_put_array *array,
                                   struct ncref_error *err);
/* Drops an array's objects without sending them. */
void ncref_put_cache_discard(struct ncref_put_cache *cache, struct ncref_put_array *array);

/* Sends every change. Unfinished objects stay in memory too, unless it `is_final`. The sender must
 * be drained before the next call. */
int ncref_put_cache_flush(struct ncref_put_cache *cache, bool is_final, struct ncref_error *err);

#endif

/* A chunk or a shard that is in memory, and the forms that its chunks take there. */
#ifndef NCREF_WRITE_PUTS_OBJECT_H
#define NCREF_WRITE_PUTS_OBJECT_H

#include "write/output/uploads.h"
#include "write/puts/array.h"
#include "write/puts/spool.h"

/* A chunk has its values, or is packed into bytes, or both. The bytes may be in the spool. With
 * neither, it is all fill. */
struct ncref_put_chunk {
    struct ncref_put_object *object;
    struct ncref_block values; /* of the whole chunk; a null string stands for the fill value */
    size_t text_bytes;         /* of its strings */
    bool is_changed;           /* it has values that are not packed */
    struct ncref_block bytes;
    struct ncref_range spooled;

    /* While it is being packed, all of the above is the job's. */
    atomic_bool is_packing;
    bool keeps_values;
    struct ncref_uploads *uploads; /* is told of a failure */
    struct ncref_job job;

    /* The cache's own. */
    struct ncref_link link;
    size_t *account; /* where `cost` is counted, or null */
    size_t cost;
    uint64_t put_count; /* values since it was last full, even if they were put twice */
    bool was_full;
};

struct ncref_put_object {
    struct ncref_put_array *array;
    uint64_t at[NCREF_MAX_RANK];
    struct ncref_put_row *row;
    uint64_t bit;

    /* The cache's own. */
    struct ncref_put_object *next_in_row;
    struct ncref_link in_array, in_cache;
    uint64_t missing_chunks; /* that have not been full yet */
    bool is_changed;         /* since it was last sent */
    bool was_sent;           /* before it came into memory */
    bool revises;            /* it has changes within the array's `shown` */

    /* The sender's. */
    struct ncref_link in_queue;
    char *key;
    size_t cost;
    bool is_lent;

    size_t slot_count;
    struct ncref_put_chunk *chunks[]; /* in the order of a shard's index; null for fill */
};

/* Null without memory. */
struct ncref_put_object *ncref_put_object_new(struct ncref_put_array *array, const uint64_t *at);
struct ncref_put_chunk *ncref_put_object_chunk(struct ncref_put_object *object, size_t slot);
/* Waits for its chunks' jobs. */
void ncref_put_object_free(struct ncref_put_object *object, struct ncref_spool *spool);

/* The memory that its values and bytes take. */
size_t ncref_put_chunk_cost(const struct ncref_put_chunk *chunk);

/* Starts packing on the pool, and helps that until it is done. */
void ncref_put_chunk_pack(struct ncref_put_chunk *chunk, bool keeps_values,
                          struct ncref_uploads *uploads);
void ncref_put_chunk_await(const struct ncref_put_chunk *chunk);

/* Gives it values unless it has them. Numbers that `will_be_replaced` are left undefined. */
int ncref_put_chunk_unpack(struct ncref_put_chunk *chunk, bool will_be_replaced,
                           const struct ncref_spool *spool, struct ncref_error *err);
void ncref_put_chunk_drop_values(struct ncref_put_chunk *chunk);
void ncref_put_chunk_drop_bytes(struct ncref_put_chunk *chunk, struct ncref_spool *spool);

/* Each copies the `part` that the chunk's `own` elements have in common with a `box` of `values`.
 * The chunk must have its values. */
struct ncref_put_overlap {
    const struct ncref_region *box;
    struct ncref_region own, part;
};
int ncref_put_chunk_write(struct ncref_put_chunk *chunk, const struct ncref_put_overlap *overlap,
                          const void *values, struct ncref_error *err);
int ncref_put_chunk_read(const struct ncref_put_chunk *chunk,
                         const struct ncref_put_overlap *overlap, void *values,
                         struct ncref_error *err);

#endif

/* From encoded chunks to objects in the destination. */
#ifndef NCREF_WRITE_OUTPUT_UPLOADS_H
#define NCREF_WRITE_OUTPUT_UPLOADS_H

#include "io/write.h"
#include "write/output/output.h"

#include <pthread.h>
#include <stdatomic.h>

/* Whole objects on their way, within a limit of memory that the last to enter may pass. For any
 * number of threads. */
struct ncref_uploads {
    struct ncref_folder folder;
    size_t limit_bytes;
    pthread_mutex_t waiting; /* held by the one thread that waits for room */
    atomic_size_t bytes;
    atomic_bool has_failed;
    struct ncref_error error; /* the first failure */

    pthread_mutex_t lock;   /* for the rest */
    struct ncref_jobs line; /* those that wait for a connection; they are never run as jobs */
    size_t flying, flying_bytes;
    uint64_t arrived_bytes;
};

#define NCREF_UPLOADS_INIT(to, limit)                                                              \
    {                                                                                              \
        .folder = (to), .limit_bytes = (limit), .waiting = PTHREAD_MUTEX_INITIALIZER,              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* Takes `bytes` over, also on failure, and helps the pool until there is room. A failure of the
 * upload itself sets `has_failed` later. */
int ncref_uploads_add(struct ncref_uploads *uploads, const char *key, struct ncref_block *bytes,
                      struct ncref_error *err);

/* Records a failure, also one of whoever makes the objects, and wakes those who wait in the pool.
 * Does nothing for NC_NOERR. */
void ncref_uploads_note(struct ncref_uploads *uploads, int status, const struct ncref_error *err);

/* Helps the pool until all have ended, and returns the first failure. No other thread may add. */
int ncref_uploads_drain(struct ncref_uploads *uploads, struct ncref_error *err);

/* A shard that is written once, front to back, with its index last. Starts zeroed. */
struct ncref_shard_draft {
    const struct ncref_sharding *sharding; /* null unless it is open */
    struct ncref_uploads *uploads;
    char *key;
    struct ncref_writer *writer; /* takes its bytes if it is streamed, */
    struct ncref_block buffer;   /* and otherwise this does */
    struct ncref_block slots;
    uint64_t size;
};

/* `chunk_bytes` is the size of all its chunks, or 0 to stream it with these `options`. The caller
 * resets the draft, also after a failure. A commit resets it too. */
int ncref_shard_draft_open(struct ncref_shard_draft *draft, const struct ncref_sharding *sharding,
                           struct ncref_uploads *uploads, const char *key, uint64_t chunk_bytes,
                           const struct ncref_writer_options *options, struct ncref_error *err);
int ncref_shard_draft_add(struct ncref_shard_draft *draft, uint64_t slot,
                          const struct ncref_block *bytes, struct ncref_error *err);
int ncref_shard_draft_commit(struct ncref_shard_draft *draft, struct ncref_error *err);
void ncref_shard_draft_reset(struct ncref_shard_draft *draft);

/* Some of an array's objects. The caller zeroes it and fills the first part. One thread uses it at
 * a time. */
struct ncref_objects {
    const struct ncref_output_array *array;
    struct ncref_uploads *uploads;
    bool streams; /* the objects are shards that are too large to put together in memory */
    struct ncref_writer_options writer_options; /* for a shard that is streamed */

    struct ncref_map shards; /* those that were begun, by their numbers */
    struct ncref_buf key;
};

/* May take the chunks' bytes over. Each chunk comes once, also one that is left out. A shard whose
 * chunks do not come in one run is streamed in any case. */
int ncref_objects_add(struct ncref_objects *objects, struct ncref_output_chunk *chunks,
                      size_t count, struct ncref_error *err);
/* Discards the shards that are not complete. */
void ncref_objects_reset(struct ncref_objects *objects);

#endif

/* Whole objects on their way to the destination, within a limit of memory that the last to enter
 * may pass. For any number of threads. */
#ifndef NCREF_WRITE_OUTPUT_UPLOADS_H
#define NCREF_WRITE_OUTPUT_UPLOADS_H

#include "base/block.h"
#include "write/output/keys.h"

#include <pthread.h>
#include <stdatomic.h>

struct ncref_uploads {
    struct ncref_folder folder;
    size_t limit_bytes;
    pthread_mutex_t waiting; /* held by the one thread that waits for room */
    atomic_size_t bytes;
    atomic_bool has_failed;
    struct ncref_error error; /* the first failure */
};

#define NCREF_UPLOADS_INIT(to, limit)                                                              \
    {                                                                                              \
        .folder = (to), .limit_bytes = (limit), .waiting = PTHREAD_MUTEX_INITIALIZER               \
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

#endif

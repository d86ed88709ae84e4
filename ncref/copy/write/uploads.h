/* Whole objects on their way to the destination, within a limit of memory that the last to enter
 * may pass. For any number of threads. */
#ifndef NCREF_COPY_WRITE_UPLOADS_H
#define NCREF_COPY_WRITE_UPLOADS_H

#include "base/block.h"
#include "copy/write/failure.h"

#include <pthread.h>

struct ncref_uploads {
    const char *folder; /* both are borrowed */
    struct ncref_failure *failure;
    size_t limit_bytes;
    pthread_mutex_t door; /* held by the one thread that waits for room */
    atomic_size_t bytes;
};

void ncref_uploads_init(struct ncref_uploads *uploads, const char *folder, size_t limit_bytes,
                        struct ncref_failure *failure);

/* Takes `bytes` over, and helps the pool until there is room. Failures of the upload itself go to
 * `failure`. */
int ncref_uploads_add(struct ncref_uploads *uploads, const char *key, struct ncref_block *bytes,
                      struct ncref_error *err);

/* Helps the pool until all have ended. */
void ncref_uploads_drain(struct ncref_uploads *uploads);

#endif

/* Whole objects on their way to the destination, within a limit of memory that the last to enter
 * may pass. For any number of threads. */
#ifndef NCREF_WRITE_OUTPUT_UPLOADS_H
#define NCREF_WRITE_OUTPUT_UPLOADS_H

#include "base/block.h"
#include "base/settings.h"
#include "write/output/jobs.h"

#include <pthread.h>

struct ncref_uploads {
    const struct ncref_settings *settings;
    const char *folder; /* both are borrowed */
    struct ncref_failure *failure;
    size_t limit_bytes;
    pthread_mutex_t door; /* held by the one thread that waits for room */
    atomic_size_t bytes;
};

void ncref_uploads_init(struct ncref_uploads *uploads, const struct ncref_settings *settings,
                        const char *folder, size_t limit_bytes, struct ncref_failure *failure);

/* Takes `location` and `bytes` over, and helps the pool until there is room. Failures of the upload
 * itself go to `failure`. */
int ncref_uploads_add(struct ncref_uploads *uploads, char *location, struct ncref_block *bytes,
                      struct ncref_error *err);

/* Helps the pool until all have ended. */
void ncref_uploads_drain(struct ncref_uploads *uploads);

#endif

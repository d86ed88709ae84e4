/* Work on the pool, and the first failure among the threads that do it. */
#ifndef NCREF_WRITE_OUTPUT_JOBS_H
#define NCREF_WRITE_OUTPUT_JOBS_H

#include "base/parallel.h"
#include "base/pool.h"

#include <stdatomic.h>

/* Starts zeroed. `error` is read only once all threads have ended. */
struct ncref_failure {
    atomic_bool has_happened;
    struct ncref_error error;
};

/* Does nothing for NC_NOERR. Otherwise wakes those who wait in the pool. */
void ncref_failure_note(struct ncref_failure *failure, int status, const struct ncref_error *err);
int ncref_failure_status(const struct ncref_failure *failure, struct ncref_error *err);

/* Runs `task` for each index below `count`, and stops at a failure. The tasks need a core and never
 * block, so unlike those of ncref_parallel_for they share the pool's threads with all other work.
 */
int ncref_jobs_run(size_t count, ncref_parallel_task *task, void *context, struct ncref_error *err);

#endif

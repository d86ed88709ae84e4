/* A loop whose steps run side by side, on threads of its own. Unlike the pool's jobs, the steps may
 * block, as they do when each waits for a file. */
#ifndef NCREF_BASE_PARALLEL_H
#define NCREF_BASE_PARALLEL_H

#include "base/error.h"

#include <stddef.h>

typedef int ncref_parallel_task(void *context, size_t index, struct ncref_error *err);

/* Runs `task` for each index below `count`, on at most `threads` threads, the caller's among them.
 * After a failure no more are started, and the failure of the lowest index is returned. For
 * tasks that read files, ncref_io_threads gives the number. */
int ncref_parallel_for(size_t count, size_t threads, ncref_parallel_task *task, void *context,
                       struct ncref_error *err);

/* The same for tasks that need a core and never block. These run on the pool, whose threads they
 * share with all other such work. */
int ncref_parallel_for_on_pool(size_t count, ncref_parallel_task *task, void *context,
                               struct ncref_error *err);

#endif

/* Work on many files at once. */
#ifndef NCREF_SCAN_PARALLEL_H
#define NCREF_SCAN_PARALLEL_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef int ncref_file_task(void *context, size_t index, struct ncref_error *err);

/* Runs `task` for each index below `count`, on threads that may block: a few for local files, and
 * enough to hide round trips for remote ones. After a failure no more are started, and that of the
 * lowest index is returned. */
int ncref_for_each_file(size_t count, bool are_remote, ncref_file_task *task, void *context,
                        struct ncref_error *err);

#endif

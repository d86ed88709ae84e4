/* The processes that run libhdf5. It has one lock for all threads, and a damaged file can crash it.
 *
 * A worker does no I/O of its own: the command fetches for it, so that connections, credentials and
 * a host's limits are kept in one place. */
#ifndef NCREF_SCAN_WORKER_H
#define NCREF_SCAN_WORKER_H

#include "scan/scan.h"

#include <sys/types.h>

/* The life of the process that starts workers as it is asked over `requests`. It has no threads and
 * stays small, so it forks safely and fast however large the command has grown. */
_Noreturn void ncref_worker_parent_main(int requests, const struct ncref_scan_options *options);

/* The command's side of `requests`, for one thread at a time. The new worker serves `worker_end`.
 */
int ncref_worker_start(int requests, int worker_end, pid_t *worker, struct ncref_error *err);
/* Waits for a worker whose job failed with `status` and whose channel is closed. If the way that it
 * ended explains the failure, that replaces `err`. Returns the status to go on with. */
int ncref_worker_reap(int requests, pid_t worker, int status, struct ncref_error *err);

/* Describes a failure of fork or socketpair, whose errno was `cause`. */
int ncref_worker_fail_start(int cause, struct ncref_error *err);

#endif

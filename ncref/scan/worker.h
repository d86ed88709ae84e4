/* The processes that run libhdf5 and netCDF-C. Neither lets threads work side by side, and a
 * damaged file can crash them. */
#ifndef NCREF_SCAN_WORKER_H
#define NCREF_SCAN_WORKER_H

#include "scan/scan.h"

#include <sys/types.h>

/* The library crashed or hung on a file. */
#define NCREF_ECRASHED NC_EHDFERR
/* The exit status of a worker that gives up on its library. */
#define NCREF_WORKER_EXIT_HUNG 4

/* Each is a constant, so its address holds in every forked process. */
struct ncref_worker_kind {
    const char *library; /* for messages */
    /* Runs in the worker until something fails, which is how the end of the channel shows too. */
    int (*serve)(int channel, const struct ncref_scan_options *options, struct ncref_error *err);
};

struct ncref_worker {
    const struct ncref_worker_kind *kind;
    pid_t pid; /* 0 until it has started */
    int channel;
};

/* For a worker, after a call to its library that began with an errno of 0. */
void ncref_worker_exit_if_out_of_memory(void);

/* The life of the process that starts workers as it is asked over `requests`. It has no threads and
 * stays small, so it forks safely and fast however large the command has grown. */
_Noreturn void ncref_worker_parent_main(int requests, const struct ncref_scan_options *options);

/* The command's side of `requests`, for one thread at a time. The new worker serves `worker_end`.
 */
int ncref_worker_start(int requests, int worker_end, struct ncref_worker *worker,
                       struct ncref_error *err);
/* Waits for a worker whose job failed with `status` and whose channel is closed. If the way that it
 * ended explains the failure, that replaces `err`. Returns the status to go on with. */
int ncref_worker_reap(int requests, struct ncref_worker worker, int status,
                      struct ncref_error *err);

/* Describes a failure of fork or socketpair, whose errno was `cause`. */
int ncref_worker_fail_start(int cause, struct ncref_error *err);

#endif

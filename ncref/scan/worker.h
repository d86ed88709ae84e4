/* The processes that run libhdf5. It has one lock for all threads, and a damaged file can crash it.
 *
 * A worker does no I/O of its own: the command fetches for it, so that connections, credentials and
 * a host's limits are kept in one place. */
#ifndef NCREF_SCAN_WORKER_H
#define NCREF_SCAN_WORKER_H

#include "scan/scan.h"

/* The life of the process that starts a worker for each channel that comes over `requests`. It has
 * no threads and stays small, so it forks safely and fast however large the command has grown. */
_Noreturn void ncref_worker_parent_main(int requests, const struct ncref_scan_options *options);

#endif

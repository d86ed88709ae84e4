/* The worker that scans files with libhdf5. It does no I/O of its own: the command fetches for it,
 * so that connections, credentials and a host's limits are kept in one place. */
#ifndef NCREF_SCAN_HDF5_WORKER_H
#define NCREF_SCAN_HDF5_WORKER_H

#include "scan/worker.h"

extern const struct ncref_worker_kind ncref_hdf5_worker;

#endif

/* The messages of the helper that scans files with libhdf5 (ncref/helpers/hdf5/). It does no I/O of
 * its own, so that connections, credentials and a server's limits are kept in one place. */
#ifndef NCREF_SOURCES_HDF5_PROTOCOL_H
#define NCREF_SOURCES_HDF5_PROTOCOL_H

#include "sources/scan/lazy.h"

#define NCREF_HDF5_HELPER "ncref/hdf5-helper"

enum {
    /* To the helper: a job, and then the location and the names to drop, each with its NUL. BYTES
     * follows, with the start of the file. */
    NCREF_HDF5_JOB,
    NCREF_HDF5_RANGES, /* from it: ranges of the file, which BYTES answers end to end */
    NCREF_HDF5_BYTES,
    NCREF_HDF5_SEEN,    /* from it: the ranges that libhdf5 has read */
    NCREF_HDF5_DATASET, /* from it: the result as in sources/scan/wire.h, which ends the job */
};

struct ncref_hdf5_job {
    uint64_t file_bytes;
    int timeout_s; /* for the library to go on without asking for bytes */
    bool only_locate, keeps_unfit, is_lazy;
    /* If this is deferred, the job is only that variable, which has this shape. */
    struct ncref_place place;
    uint64_t shape[NCREF_MAX_RANK];
};

#endif

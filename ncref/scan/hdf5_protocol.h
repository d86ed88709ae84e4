/* The messages of the helper that scans files with libhdf5. It does no I/O of its own, so that
 * connections, credentials and a host's limits are kept in one place. */
#ifndef NCREF_SCAN_HDF5_PROTOCOL_H
#define NCREF_SCAN_HDF5_PROTOCOL_H

#include "io/io.h"

enum {
    NCREF_HDF5_JOB,    /* to it: a job, and then the location and the names to drop, with NULs */
    NCREF_HDF5_RANGES, /* from it: ranges, each answered by BYTES */
    NCREF_HDF5_BYTES,
    NCREF_HDF5_SEEN,
    NCREF_HDF5_NOTES, /* from it: lines for the user */
    NCREF_HDF5_SET,   /* from it: the result as a JSON set, which ends the job */
};

struct ncref_hdf5_job {
    struct ncref_identity identity;
    bool only_locate;
};

#endif

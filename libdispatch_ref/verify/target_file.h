/* A target that is a netCDF or HDF5 file: a new scan of it tells which variable each byte belongs
 * to, and netCDF-C reads its values. */
#ifndef NCREF_VERIFY_TARGET_FILE_H
#define NCREF_VERIFY_TARGET_FILE_H

#include "sources/scan/scan.h"
#include "verify/netcdf_client.h"
#include "verify/verification.h"

/* Starts zeroed. */
struct ncref_target_file {
    char *location;
    bool is_only; /* the source has no other target */
    struct ncref_input input;
    struct ncref_dataset *dataset; /* null if it is of another format */
    struct ncref_error failure;    /* of the scan */
    struct ncref_target_list references;
    struct ncref_target_chunks *chunks; /* by offset; null if it has none */
    struct ncref_map array_vars;
};

/* Checks the target, and scans it if it is OK. One request for its first bytes serves both, and for
 * a small file also netCDF-C. Any thread may call it. */
int ncref_target_file_scan(struct ncref_target_file *file,
                           const struct ncref_verification *verification,
                           struct ncref_checked_target *target, struct ncref_hdf5_helpers *helpers,
                           struct ncref_error *err);
/* Has netCDF-C open it, if it reads it. A remote file is downloaded for that. */
int ncref_target_file_open(struct ncref_target_file *file, struct ncref_verification *verification,
                           struct ncref_netcdf *netcdf, struct ncref_error *err);
void ncref_target_file_reset(struct ncref_target_file *file);

/* Finds what a range holds: a chunk, or whole rows of an uncompressed one. False if it is neither.
 */
bool ncref_target_file_find(const struct ncref_target_file *file, struct ncref_range range,
                            struct ncref_var_box *box);

#endif

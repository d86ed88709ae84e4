/* netCDF-C in a process of its own, because a file can crash or hang it. It has one file open at a
 * time. It takes reads in batches, so that it works while the caller reads the same values. */
#ifndef NCREF_VERIFY_NETCDF_CLIENT_H
#define NCREF_VERIFY_NETCDF_CLIENT_H

#include "base/buf.h"
#include "base/helper.h"
#include "model/dataset.h"

/* The room for the values of one batch. */
#define NCREF_NETCDF_BATCH_BYTES (32 * NCREF_MIB)

/* The helper answers each of the first three with ANSWERS, which says which calls succeeded. */
enum { NCREF_NETCDF_OPEN, NCREF_NETCDF_READS, NCREF_NETCDF_CLOSE, NCREF_NETCDF_ANSWERS };

struct ncref_netcdf_read {
    nc_type type;    /* that the variable must have */
    nc_type as_type; /* that or NC_DOUBLE; a string comes as its ncref_string_digest */
    int rank;
    bool checks_shape;
    size_t shape[NCREF_MAX_RANK]; /* that it must have, if so */
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    size_t offset; /* where in `values` they go */
};

/* Starts zeroed. */
struct ncref_netcdf {
    struct ncref_helper helper;
    uint8_t *values; /* shared with the helper */
    bool is_open;
    struct ncref_error crash; /* or hang, which closed the file early; the caller clears it */
    struct ncref_buf batch;
    struct ncref_block answers; /* for each read of the last batch, a byte: whether it was done */
};

/* These fail only for a lack of memory or processes. If netCDF-C refuses the file, or crashes or
 * hangs on it, no file is open afterwards. Without an open file, the last three do nothing. */
int ncref_netcdf_open(struct ncref_netcdf *netcdf, int descriptor, size_t var_count,
                      uint64_t retry_seconds, struct ncref_error *err);
int ncref_netcdf_close(struct ncref_netcdf *netcdf, struct ncref_error *err);
int ncref_netcdf_start_batch(struct ncref_netcdf *netcdf, struct ncref_error *err);
int ncref_netcdf_finish_batch(struct ncref_netcdf *netcdf, struct ncref_error *err);

/* Adds to the next batch. A read is not done if netCDF-C lacks the variable or one of its filters.
 */
void ncref_netcdf_add(struct ncref_netcdf *netcdf, const struct ncref_var *var,
                      const struct ncref_netcdf_read *read);

void ncref_netcdf_reset(struct ncref_netcdf *netcdf);

/* Maps the memory that both sides share, in place of any that *values points to. */
int ncref_netcdf_map_values(int descriptor, uint8_t **values, struct ncref_error *err);

/* A string's length and checksum. It is 0 for an empty or null one. */
uint64_t ncref_string_digest(const char *text);

#endif

/* Scans files of any format, for any number of threads at once. */
#ifndef NCREF_SCAN_SCANNER_H
#define NCREF_SCAN_SCANNER_H

#include "scan/worker.h"

struct ncref_scanner;

/* Forks, so it comes before the process has threads or MPI. `options` is borrowed. */
int ncref_scanner_new(const struct ncref_scan_options *options, struct ncref_scanner **scanner,
                      struct ncref_error *err);
void ncref_scanner_free(struct ncref_scanner *scanner);

/* Makes a store of a file's references, and appends lines for the user to `notes`. NC_ENOTNC means
 * that it is neither netCDF nor HDF5. The message names the file. */
int ncref_scanner_scan(struct ncref_scanner *scanner, struct ncref_origin *origin,
                       struct ncref_store **store, struct ncref_buf *notes,
                       struct ncref_error *err);

/* A worker of any kind, from the process that the scanner forked. End it also if this fails. */
int ncref_scanner_start_worker(struct ncref_scanner *scanner, const struct ncref_worker_kind *kind,
                               struct ncref_worker *worker, struct ncref_error *err);
/* Closes its channel, and then does as ncref_worker_reap. */
int ncref_scanner_end_worker(struct ncref_scanner *scanner, struct ncref_worker worker, int status,
                             struct ncref_error *err);

#endif

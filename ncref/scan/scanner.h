/* Scans files of any format, for any number of threads at once. */
#ifndef NCREF_SCAN_SCANNER_H
#define NCREF_SCAN_SCANNER_H

#include "base/helper.h"
#include "scan/scan.h"

struct ncref_scanner;

/* `options` is borrowed. */
int ncref_scanner_new(const struct ncref_scan_options *options, struct ncref_scanner **scanner,
                      struct ncref_error *err);
void ncref_scanner_free(struct ncref_scanner *scanner);

/* Makes a store of a file's references, and appends lines for the user to `notes`. NC_ENOTNC means
 * that it is neither netCDF nor HDF5. The message names the file. */
int ncref_scanner_scan(struct ncref_scanner *scanner, struct ncref_input *input,
                       struct ncref_store **store, struct ncref_buf *notes,
                       struct ncref_error *err);

#endif

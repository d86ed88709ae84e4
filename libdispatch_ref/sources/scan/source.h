/* What the sources that scan a plain file share. They need `scan` in the options of an open. */
#ifndef NCREF_SOURCES_SCAN_SOURCE_H
#define NCREF_SOURCES_SCAN_SOURCE_H

#include "sources/scan/scan.h"
#include "sources/source.h"

/* What is particular to a format. It leaves *dataset null if the file is of another. */
typedef int ncref_file_opener(struct ncref_input *input, const struct ncref_scan_options *options,
                              struct ncref_dataset **dataset, struct ncref_error *err);
ncref_file_opener ncref_netcdf3_open_file;
ncref_file_opener ncref_hdf5_open_file;

/* A source's `open` around that. It adds the fingerprint. */
int ncref_scan_probed(struct ncref_probe *probe, ncref_file_opener *open_file,
                      struct ncref_dataset **dataset, struct ncref_error *err);

/* Scans a file of either format, for a caller that goes on to use `input`. Leaves *dataset null if
 * it is of neither. */
ncref_file_opener ncref_scan_input;

#endif

/* The fingerprint of a scanned file: all that the scan read, and a sample of the data. */
#ifndef NCREF_SCAN_SAMPLE_H
#define NCREF_SCAN_SAMPLE_H

#include "scan/input.h"
#include "sources/zarr/store.h"

/* Records it in the sealed store that the scan made. */
int ncref_scan_fingerprint(struct ncref_store *store, struct ncref_input *input,
                           struct ncref_error *err);

#endif

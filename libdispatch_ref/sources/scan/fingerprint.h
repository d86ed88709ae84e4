/* The fingerprint of a scanned file, by which a read tells whether the references still hold. */
#ifndef NCREF_SOURCES_SCAN_FINGERPRINT_H
#define NCREF_SOURCES_SCAN_FINGERPRINT_H

#include "sources/scan/scan.h"

/* Records what the options ask for. That is at least a digest of all that the scan read, and of a
 * sample of the data. */
int ncref_scan_fingerprint(struct ncref_dataset *dataset, struct ncref_input *input,
                           const struct ncref_scan_options *options, struct ncref_error *err);

/* Reads all chunks of the targets that have no checksums yet, and adds a CRC-32C of each to the
 * fingerprints. `input` is the one target of a file that was just scanned, or null for a set. */
int ncref_checksums_add(struct ncref_dataset *dataset, struct ncref_input *input,
                        struct ncref_error *err);

#endif

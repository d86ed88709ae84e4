/* --checksums: a CRC-32C for each chunk, kept in its target's fingerprint. */
#ifndef NCREF_SCAN_CHECKSUMS_H
#define NCREF_SCAN_CHECKSUMS_H

#include "model/fingerprint.h"
#include "scan/input.h"

/* Reads all chunks of the targets that have no checksums yet. `input` is the one target of a file
 * that was just scanned, or null for a set. */
int ncref_checksums_add(struct ncref_store *store, struct ncref_input *input,
                        struct ncref_error *err);

#endif

/* A scanned data set as bytes, in which the HDF5 helper and the ranks of a job hand it on. Both
 * sides are the same build on the same kind of machine, also where the disk cache lies between. */
#ifndef NCREF_SOURCES_SCAN_WIRE_H
#define NCREF_SOURCES_SCAN_WIRE_H

#include "model/dataset.h"

/* Appends it. All references point into one file. A variable has one segment, or it has none and is
 * left out. */
int ncref_wire_pack(const struct ncref_dataset *dataset, struct ncref_buf *bytes,
                    struct ncref_error *err);

/* Makes the sealed data set of the file at `location`. */
int ncref_wire_unpack(const void *bytes, size_t size, const char *location,
                      const struct ncref_settings *settings, struct ncref_dataset **dataset,
                      struct ncref_error *err);

#endif

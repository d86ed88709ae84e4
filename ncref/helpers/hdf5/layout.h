/* From an HDF5 data set to a variable's storage. */
#ifndef NCREF_HELPERS_HDF5_LAYOUT_H
#define NCREF_HELPERS_HDF5_LAYOUT_H

#include "helpers/hdf5/objects.h"
#include "sources/scan/file_var.h"

/* Adds the variables of a data set, one for each field, to the scan's data set. */
int ncref_hdf5_put_dataset(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                           struct ncref_error *err);

/* Lists the chunks of a chunked data set in `storage`, whose `chunk` is set. */
int ncref_hdf5_list_chunks(const struct ncref_hdf5_dataset *dataset, hid_t properties,
                           struct ncref_file_var *storage, struct ncref_error *err);

/* Appends the data set's filters to the storage's codecs, but for those that no chunk went through,
 * and makes the chunks' masks refer to that list. NCREF_EUNKNOWN names one that has no codec. */
int ncref_hdf5_add_codecs(hid_t properties, struct ncref_file_var *storage,
                          struct ncref_error *err);

/* Inlines a field as libhdf5 reads it. `reason` says why it cannot be referenced. */
int ncref_hdf5_put_inline(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                          const struct ncref_hdf5_field *field, struct ncref_var *var,
                          const char *reason, struct ncref_error *err);

#endif

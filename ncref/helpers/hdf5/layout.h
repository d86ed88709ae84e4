/* From an HDF5 data set to a variable's storage. */
#ifndef NCREF_HELPERS_HDF5_LAYOUT_H
#define NCREF_HELPERS_HDF5_LAYOUT_H

#include "helpers/hdf5/objects.h"
#include "sources/scan/file_var.h"

/* One field of a data set on its way to a variable. */
struct ncref_hdf5_var {
    struct ncref_scan *scan;
    const struct ncref_hdf5_dataset *dataset;
    const struct ncref_hdf5_field *field;
    hid_t properties; /* of the data set's creation */
    struct ncref_file_var storage;
    struct ncref_buf native_fill; /* HDF5's fill value for the field, as it is in memory */
    bool is_unfilled;             /* the file gives no value to what was never written */
    bool has_unfiltered_edges;    /* chunks that reach past the data set's end skip its filters */
};

/* Gives the variable that shows a field of a data set its chunks, or in a lazy scan its place. */
int ncref_hdf5_put_field(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                         size_t field, struct ncref_var *shown, struct ncref_error *err);

/* Lists the chunks of a chunked data set. */
int ncref_hdf5_list_chunks(struct ncref_hdf5_var *var, struct ncref_error *err);

/* Appends the data set's filters to the storage's codecs, but for those that no chunk went through,
 * and makes the chunks' masks refer to that list. NCREF_EUNKNOWN names one that has no codec. */
int ncref_hdf5_add_codecs(hid_t properties, struct ncref_file_var *storage,
                          struct ncref_error *err);

/* Inlines the field as libhdf5 reads it. On entry, `err` says why it cannot be referenced. */
int ncref_hdf5_put_inline(const struct ncref_hdf5_var *var, struct ncref_error *err);

#endif

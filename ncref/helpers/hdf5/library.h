/* libhdf5, reading a scan's input through a file driver. One file is open at a time. */
#ifndef NCREF_HELPERS_HDF5_LIBRARY_H
#define NCREF_HELPERS_HDF5_LIBRARY_H

#include "sources/scan/lazy.h"

#include <hdf5.h>

/* Declares an identifier that is closed at the end of its scope. */
#define NCREF_SCOPED_ID __attribute__((cleanup(ncref_hdf5_close))) hid_t
void ncref_hdf5_close(const hid_t *id);

/* Records why the library's last call failed, and returns the status. */
int ncref_hdf5_failure(struct ncref_error *err);

#define NCREF_HDF5_TRY(call) NCREF_TRY((call) < 0 ? ncref_hdf5_failure(err) : NC_NOERR)

/* Closing the file closes all objects in it. */
int ncref_hdf5_open(struct ncref_input *input, hid_t *file, struct ncref_error *err);

/* Fails if any read of the input has, whatever the library made of that. */
int ncref_hdf5_check_reads(struct ncref_error *err);
/* Lets reads go on after a failure. */
void ncref_hdf5_clear_read_failure(void);

/* Counts a data set's chunks, which brings its index in with few round trips. */
int ncref_hdf5_count_chunks(hid_t dataset, hid_t space, int rank, uint64_t *count,
                            struct ncref_error *err);

/* Finds the root of a data set's version 1 B-tree, without reading it. False if its index is of
 * another kind or not there yet, or if another link to it came first. After this the library takes
 * the data set for empty. */
bool ncref_hdf5_find_tree(hid_t dataset, hid_t space, struct ncref_place *root);

/* Finds the chunk whose first element is `start`, without reading it. False if there is none. */
bool ncref_hdf5_find_chunk(hid_t dataset, const hsize_t *start, struct ncref_range *range,
                           uint32_t *skipped_filters);

#endif

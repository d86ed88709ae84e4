/* How a variable would be stored in the netCDF-4 file that a set stands for.
 *
 * nccopy and NCO repeat all this on their output, so it holds only what any netCDF-C can write.
 * For a draft it is what the program asked for. */
#ifndef NCREF_DISPATCH_STORAGE_H
#define NCREF_DISPATCH_STORAGE_H

#include "dispatch/file.h"
#include "plugins/hdf5_filters.h"

enum { NCREF_MAX_FILTERS = 8, NCREF_MAX_FILTER_PARAMETERS = 8 };

struct ncref_reported_filter {
    unsigned id;
    unsigned parameter_count;
    unsigned parameters[NCREF_MAX_FILTER_PARAMETERS];
};

struct ncref_reported_storage {
    int layout; /* NC_CHUNKED, NC_CONTIGUOUS or NC_COMPACT */
    size_t chunk[NCREF_MAX_RANK];
    int endianness;
    bool has_fletcher32;
    size_t filter_count;
    struct ncref_reported_filter filters[NCREF_MAX_FILTERS];
};

struct ncref_reported_storage ncref_reported_storage_of(const struct ncref_subject *subject);
/* Null if there is none. */
const struct ncref_reported_filter *
ncref_storage_filter(const struct ncref_reported_storage *storage, unsigned id);
/* Whether HDF5 could hold a chunk of these lengths. */
bool ncref_chunk_fits_hdf5(const struct ncref_var *var, const size_t *chunk);

#endif

/* How a variable would be stored in the netCDF-4 file that a set stands for.
 *
 * nccopy and NCO repeat all this on their output, so it holds only what any netCDF-C can write. */
#ifndef NCREF_DISPATCH_STORAGE_H
#define NCREF_DISPATCH_STORAGE_H

#include "model/dataset.h"

struct ncref_reported_storage {
    int layout; /* NC_CHUNKED or NC_CONTIGUOUS */
    size_t chunk[NCREF_MAX_RANK];
    int endianness;
    bool has_shuffle;
    bool has_fletcher32;
    bool has_deflate;
    unsigned deflate_level;
};

struct ncref_reported_storage ncref_reported_storage_of(const struct ncref_var *var);

#endif

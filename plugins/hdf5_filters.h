/* HDF5's filters as Zarr v2 codecs, under the ids of numcodecs, else of imagecodecs. All of them
 * both decode and encode. */
#ifndef NCREF_PLUGINS_HDF5_FILTERS_H
#define NCREF_PLUGINS_HDF5_FILTERS_H

#include "base/json_tree.h"

enum {
    NCREF_HDF5_DEFLATE = 1,
    NCREF_HDF5_SHUFFLE = 2,
    NCREF_HDF5_FLETCHER32 = 3,
    NCREF_HDF5_SZIP = 4,
    NCREF_HDF5_BZIP2 = 307,
    NCREF_HDF5_LZF = 32000,
    NCREF_HDF5_BLOSC = 32001,
    NCREF_HDF5_LZ4 = 32004,
    NCREF_HDF5_BITSHUFFLE = 32008,
    NCREF_HDF5_ZSTD = 32015,
};

/* A filter as H5Pget_filter2 reports it from a dataset. */
struct ncref_hdf5_filter {
    unsigned id;
    const unsigned *values;
    size_t value_count;
};

/* Makes the object {"id": ..., parameters}. NCREF_EUNKNOWN if ncref does not have the filter. */
int ncref_hdf5_filter_codec(struct ncref_hdf5_filter filter, struct ncref_item **codec,
                            struct ncref_error *err);

#endif

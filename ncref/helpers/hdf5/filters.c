/* HDF5's filters as Zarr's codecs. */
#include "helpers/hdf5/layout.h"
#include "plugins/hdf5_filters.h"

#define MOST_VALUES 16

static int add_codec(hid_t properties, unsigned position, struct ncref_file_var *storage,
                     struct ncref_error *err)
{
    size_t count = MOST_VALUES;
    unsigned values[MOST_VALUES] = {0};
    char name[64] = "";
    H5Z_filter_t id =
        H5Pget_filter2(properties, position, NULL, &count, values, sizeof name, name, NULL);
    NCREF_HDF5_TRY(id);
    /* Programs are told only of deflate, shuffle and the checksum. */
    storage->var->group->dataset->differs_from_netcdf |= id > H5Z_FILTER_FLETCHER32;
    struct ncref_hdf5_filter filter = {(unsigned)id, values, ncref_min(count, MOST_VALUES)};
    struct ncref_item *codec = NULL;
    int status = ncref_hdf5_filter_codec(filter, &codec, err);
    if (status == NCREF_EUNKNOWN)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "ncref has no codec for HDF5's filter %d (%s)",
                          (int)id, name[0] != '\0' ? name : "unnamed");
    ncref_json_push(storage->codecs, codec);
    return status;
}

int ncref_hdf5_add_codecs(hid_t properties, struct ncref_file_var *storage, struct ncref_error *err)
{
    int count = H5Pget_nfilters(properties);
    NCREF_HDF5_TRY(count);
    uint32_t never_used = storage->chunk_count > 0 ? UINT32_MAX : 0;
    for (size_t i = 0; i < storage->chunk_count; i++)
        never_used &= storage->chunks[i].skipped;
    unsigned used[H5Z_MAX_NFILTERS];
    unsigned used_count = 0;
    for (unsigned position = 0; position < ncref_min((unsigned)count, H5Z_MAX_NFILTERS);
         position++) {
        if ((never_used >> position & 1) != 0)
            continue;
        NCREF_TRY(add_codec(properties, position, storage, err));
        used[used_count++] = position;
    }
    for (size_t i = 0; i < storage->chunk_count; i++) {
        uint32_t skipped = 0;
        for (unsigned j = 0; j < used_count; j++)
            skipped |= (storage->chunks[i].skipped >> used[j] & 1) << j;
        storage->chunks[i].skipped = skipped;
    }
    return NC_NOERR;
}

/* HDF5's filters as Zarr's codecs. */
#include "helpers/hdf5/layout.h"
#include "plugins/hdf5_filters.h"

#define MOST_VALUES 16

struct filter {
    H5Z_filter_t id;
    size_t count;
    unsigned values[MOST_VALUES];
    char name[64];
};

static int add_codec(const struct filter *filter, struct ncref_item *list, struct ncref_error *err)
{
    struct ncref_hdf5_filter found = {(unsigned)filter->id, filter->values,
                                      ncref_min(filter->count, MOST_VALUES)};
    struct ncref_item *codec = NULL;
    int status = ncref_hdf5_filter_codec(found, &codec, err);
    if (status == NCREF_EUNKNOWN)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "ncref has no codec for HDF5's filter %d (%s)",
                          (int)filter->id, filter->name[0] != '\0' ? filter->name : "unnamed");
    ncref_json_push(list, codec);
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
        struct filter filter = {.count = MOST_VALUES};
        NCREF_HDF5_TRY(filter.id =
                           H5Pget_filter2(properties, position, NULL, &filter.count, filter.values,
                                          sizeof filter.name, filter.name, NULL));
        NCREF_TRY(add_codec(&filter, storage->codecs, err));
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

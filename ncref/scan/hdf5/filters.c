/* HDF5's filters as Zarr's codecs. */
#include "scan/hdf5/layout.h"

#define MOST_VALUES 16
#define MOST_PARAMETERS 4

enum registered_filter {
    FILTER_BZIP2 = 307,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
};

struct parameter {
    const char *name;
    size_t position; /* among the filter's values; left out if there are fewer */
};

static const struct codec {
    H5Z_filter_t filter;
    const char *id;
    struct parameter parameters[MOST_PARAMETERS];
} codecs[] = {
    {H5Z_FILTER_DEFLATE, "zlib", {{"level", 0}}},
    {H5Z_FILTER_SHUFFLE, "shuffle", {{"elementsize", 0}}},
    {H5Z_FILTER_FLETCHER32, "fletcher32", {{0}}},
    {H5Z_FILTER_SZIP,
     "imagecodecs_szip",
     {{"options_mask", 0},
      {"pixels_per_block", 1},
      {"bits_per_pixel", 2},
      {"pixels_per_scanline", 3}}},
    {FILTER_BZIP2, "bz2", {{"level", 0}}},
    {FILTER_LZF, "imagecodecs_lzf", {{0}}},
    {FILTER_BLOSC, "blosc", {{"clevel", 4}, {"shuffle", 5}}},
    {FILTER_LZ4, "imagecodecs_lz4h5", {{0}}},
    {FILTER_BITSHUFFLE, "imagecodecs_bitshuffle", {{"itemsize", 2}, {"blocksize", 3}}},
    {FILTER_ZSTD, "zstd", {{"level", 0}}},
};

struct filter {
    H5Z_filter_t id;
    size_t count;
    unsigned values[MOST_VALUES];
    char name[64];
};

/* Two filters name their compressor by a number. False if that is unknown. */
static bool add_compressor(const struct filter *filter, cJSON *codec)
{
    static const char *const in_blosc[] = {"blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"};
    enum { BLOSC_COMPRESSOR = 6, BITSHUFFLE_COMPRESSOR = 4, WITH_LZ4 = 2, WITH_ZSTD = 3 };
    if (filter->id == FILTER_BLOSC && filter->values[BLOSC_COMPRESSOR] < NCREF_COUNT_OF(in_blosc))
        cJSON_AddStringToObject(codec, "cname", in_blosc[filter->values[BLOSC_COMPRESSOR]]);
    unsigned compressor = filter->values[BITSHUFFLE_COMPRESSOR];
    if (filter->id != FILTER_BITSHUFFLE || compressor == 0)
        return true;
    cJSON_ReplaceItemInObject(codec, "id", cJSON_CreateString("hdf5_bitshuffle"));
    cJSON_AddStringToObject(codec, "compression", compressor == WITH_LZ4 ? "lz4" : "zstd");
    return compressor == WITH_LZ4 || compressor == WITH_ZSTD;
}

static int add_codec(const struct filter *filter, cJSON *list, struct ncref_error *err)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(codecs); i++) {
        if (codecs[i].filter != filter->id)
            continue;
        cJSON *codec = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(list, codec) ||
            !cJSON_AddStringToObject(codec, "id", codecs[i].id))
            return NCREF_FAIL_MEMORY(err);
        for (size_t j = 0; j < MOST_PARAMETERS; j++) {
            const struct parameter *parameter = &codecs[i].parameters[j];
            if (parameter->name != NULL && parameter->position < filter->count)
                cJSON_AddItemToObject(
                    codec, parameter->name,
                    ncref_json_new_int64((int)filter->values[parameter->position]));
        }
        if (add_compressor(filter, codec))
            return NC_NOERR;
    }
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "ncref has no codec for HDF5's filter %d (%s)",
                      (int)filter->id, filter->name[0] != '\0' ? filter->name : "unnamed");
}

int ncref_hdf5_add_codecs(hid_t properties, struct ncref_storage *storage, struct ncref_error *err)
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

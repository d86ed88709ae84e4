#include "plugins/hdf5_filters.h"

#include "base/checked.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Writers may leave trailing values out. */
static int value_at(struct ncref_hdf5_filter filter, size_t position, int fallback)
{
    return position < filter.value_count ? (int)filter.values[position] : fallback;
}

NCREF_PRINTF(3)
static int parse(struct ncref_item **codec, struct ncref_error *err, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return ncref_json_parse(text, strlen(text), codec, err);
}

int ncref_hdf5_filter_codec(struct ncref_hdf5_filter filter, struct ncref_item **codec,
                            struct ncref_error *err)
{
    static const char *const in_blosc[] = {"blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"};
    static const char *const bitshuffles[] = {[0] = "\"imagecodecs_bitshuffle\"",
                                              [2] = "\"hdf5_bitshuffle\",\"compression\":\"lz4\"",
                                              [3] = "\"hdf5_bitshuffle\",\"compression\":\"zstd\""};
    size_t compressor = (size_t)value_at(filter, filter.id == NCREF_HDF5_BLOSC ? 6 : 4, 0);
    switch (filter.id) {
    case NCREF_HDF5_DEFLATE:
        return parse(codec, err, "{\"id\":\"zlib\",\"level\":%d}", value_at(filter, 0, 1));
    case NCREF_HDF5_SHUFFLE:
        return parse(codec, err, "{\"id\":\"shuffle\",\"elementsize\":%d}",
                     value_at(filter, 0, -1));
    case NCREF_HDF5_FLETCHER32:
        return parse(codec, err, "{\"id\":\"fletcher32\"}");
    case NCREF_HDF5_SZIP:
        return parse(codec, err,
                     "{\"id\":\"imagecodecs_szip\",\"options_mask\":%d,\"pixels_per_block\":%d,"
                     "\"bits_per_pixel\":%d,\"pixels_per_scanline\":%d,\"header\":true}",
                     value_at(filter, 0, 0), value_at(filter, 1, 0), value_at(filter, 2, 0),
                     value_at(filter, 3, 0));
    case NCREF_HDF5_BZIP2:
        return parse(codec, err, "{\"id\":\"bz2\",\"level\":%d}", value_at(filter, 0, 9));
    case NCREF_HDF5_LZF:
        return parse(codec, err, "{\"id\":\"imagecodecs_lzf\",\"header\":false}");
    case NCREF_HDF5_BLOSC:
        if (compressor >= NCREF_COUNT_OF(in_blosc))
            break;
        return parse(
            codec, err,
            "{\"id\":\"blosc\",\"cname\":\"%s\",\"clevel\":%d,\"shuffle\":%d,\"blocksize\":0}",
            in_blosc[compressor], value_at(filter, 4, 5), value_at(filter, 5, 1));
    case NCREF_HDF5_LZ4:
        return parse(codec, err, "{\"id\":\"imagecodecs_lz4h5\"}");
    case NCREF_HDF5_BITSHUFFLE:
        if (compressor >= NCREF_COUNT_OF(bitshuffles) || !bitshuffles[compressor])
            break;
        return parse(codec, err, "{\"id\":%s,\"itemsize\":%d,\"blocksize\":%d}",
                     bitshuffles[compressor], value_at(filter, 2, 0), value_at(filter, 3, 0));
    case NCREF_HDF5_ZSTD:
        return parse(codec, err, "{\"id\":\"zstd\",\"level\":%d}", value_at(filter, 0, 3));
    }
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "HDF5 filter %u is not supported", filter.id);
}

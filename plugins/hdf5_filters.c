#include "plugins/hdf5_filters.h"

#include "base/checked.h"

enum { BITSHUFFLE_PLAIN = 0, BITSHUFFLE_LZ4 = 2, BITSHUFFLE_ZSTD = 3 };

/* Writers may leave trailing values out. */
static int value_at(struct ncref_hdf5_filter filter, size_t position, int fallback)
{
    return position < filter.value_count ? (int)filter.values[position] : fallback;
}

static void describe_blosc(struct ncref_hdf5_filter filter, struct ncref_buf *text)
{
    static const char *const compressors[] = {"blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"};
    size_t compressor = (size_t)value_at(filter, 6, 0);
    if (compressor < NCREF_COUNT_OF(compressors))
        ncref_buf_printf(
            text, "\"id\":\"blosc\",\"cname\":\"%s\",\"clevel\":%d,\"shuffle\":%d,\"blocksize\":0",
            compressors[compressor], value_at(filter, 4, 5), value_at(filter, 5, 1));
}

static void describe_bitshuffle(struct ncref_hdf5_filter filter, struct ncref_buf *text)
{
    int compression = value_at(filter, 4, BITSHUFFLE_PLAIN);
    if (compression == BITSHUFFLE_PLAIN)
        ncref_buf_puts(text, "\"id\":\"imagecodecs_bitshuffle\"");
    else if (compression == BITSHUFFLE_LZ4 || compression == BITSHUFFLE_ZSTD)
        ncref_buf_printf(text, "\"id\":\"hdf5_bitshuffle\",\"compression\":\"%s\"",
                         compression == BITSHUFFLE_LZ4 ? "lz4" : "zstd");
    else
        return;
    ncref_buf_printf(text, ",\"itemsize\":%d,\"blocksize\":%d", value_at(filter, 2, 0),
                     value_at(filter, 3, 0));
}

/* Appends the codec's members, or nothing for an unknown filter. */
static void describe(struct ncref_hdf5_filter filter, struct ncref_buf *text)
{
    switch (filter.id) {
    case NCREF_HDF5_DEFLATE:
        ncref_buf_printf(text, "\"id\":\"zlib\",\"level\":%d", value_at(filter, 0, 1));
        break;
    case NCREF_HDF5_SHUFFLE:
        ncref_buf_printf(text, "\"id\":\"shuffle\",\"elementsize\":%d", value_at(filter, 0, -1));
        break;
    case NCREF_HDF5_FLETCHER32:
        ncref_buf_puts(text, "\"id\":\"fletcher32\"");
        break;
    case NCREF_HDF5_SZIP:
        ncref_buf_printf(text,
                         "\"id\":\"imagecodecs_szip\",\"options_mask\":%d,\"pixels_per_block\":%d,"
                         "\"bits_per_pixel\":%d,\"pixels_per_scanline\":%d,\"header\":true",
                         value_at(filter, 0, 0), value_at(filter, 1, 0), value_at(filter, 2, 0),
                         value_at(filter, 3, 0));
        break;
    case NCREF_HDF5_BZIP2:
        ncref_buf_printf(text, "\"id\":\"bz2\",\"level\":%d", value_at(filter, 0, 9));
        break;
    case NCREF_HDF5_LZF:
        ncref_buf_puts(text, "\"id\":\"imagecodecs_lzf\",\"header\":false");
        break;
    case NCREF_HDF5_BLOSC:
        describe_blosc(filter, text);
        break;
    case NCREF_HDF5_LZ4:
        ncref_buf_puts(text, "\"id\":\"imagecodecs_lz4h5\"");
        break;
    case NCREF_HDF5_BITSHUFFLE:
        describe_bitshuffle(filter, text);
        break;
    case NCREF_HDF5_ZSTD:
        ncref_buf_printf(text, "\"id\":\"zstd\",\"level\":%d", value_at(filter, 0, 3));
        break;
    default:
        break;
    }
}

int ncref_hdf5_filter_codec(struct ncref_hdf5_filter filter, struct ncref_item **codec,
                            struct ncref_error *err)
{
    struct ncref_buf text = {0};
    ncref_buf_puts(&text, "{");
    describe(filter, &text);
    ncref_buf_puts(&text, "}");
    int status = NC_NOERR;
    if (text.failed)
        status = NCREF_FAIL_MEMORY(err);
    else if (text.size == sizeof "{}" - 1)
        status = NCREF_FAIL(err, NCREF_EUNKNOWN, "HDF5 filter %u is not supported", filter.id);
    else
        status = ncref_json_parse(text.data, text.size, codec, err);
    ncref_buf_reset(&text);
    return status;
}

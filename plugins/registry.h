/* The codecs that ncref has. Those that do any work are defined in codecs/. */
#ifndef NCREF_PLUGINS_REGISTRY_H
#define NCREF_PLUGINS_REGISTRY_H

#include "plugins/codec.h"

/* The formatter finds no stable layout for this list. */
/* clang-format off */
#define NCREF_EACH_CODEC(X)                                                                        \
    X(adler32) X(astype) X(bitround) X(bitshuffle) X(bitshuffle_hdf5) X(blosc) X(bz2)              \
    X(cast_value) X(crc32) X(crc32c) X(delta) X(endian) X(fill_hdf_strings) X(fixedscaleoffset)    \
    X(fletcher32) X(grib) X(grib_field) X(gribberish) X(gzip) X(json2) X(lz4) X(lz4_hdf5) X(lzf)   \
    X(lzma) X(packbits) X(quantize) X(record_member) X(scale_offset) X(shuffle) X(snappy) X(szip)  \
    X(vlen_bytes) X(vlen_utf8) X(zip_member) X(zlib) X(zstd)
/* clang-format on */

#define NCREF_DECLARE_CODEC(name) extern const struct ncref_codec ncref_codec_##name;
NCREF_EACH_CODEC(NCREF_DECLARE_CODEC)

/* Finds a codec by its v2 id or its v3 name. */
int ncref_codec_find(const char *name, const struct ncref_codec **codec, struct ncref_error *err);

#endif

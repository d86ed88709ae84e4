/* zlib: an RFC 1950 stream. This is HDF5's deflate filter, which h5py calls gzip. */
#include "plugins/inflate.h"
#include "plugins/registry.h"

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    return ncref_inflate(NCREF_WRAPPER_ZLIB, pass, err);
}

static int encode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    return ncref_deflate(config, NCREF_WRAPPER_ZLIB, pass, err);
}

const struct ncref_codec ncref_codec_zlib = {
    .name = "zlib",
    .config_size = sizeof(struct ncref_deflate),
    .configure = ncref_deflate_configure,
    .decode = decode,
    .encode = encode,
};

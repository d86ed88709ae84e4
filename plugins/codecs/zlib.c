/* zlib: an RFC 1950 stream. This is HDF5's deflate filter, which h5py calls gzip. */
#include "plugins/inflate.h"
#include "plugins/registry.h"

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    return ncref_inflate(NCREF_WRAPPER_ZLIB, pass, err);
}

/* A stream states no length. Its header can be checked, and DEFLATE's best ratio bounds its size.
 */
static size_t measure(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    enum {
        LEAST_BYTES = 8,
        BEST_RATIO = 1032,
        METHOD_BITS = 0x8f,
        DEFLATE = 8,
        HEADER_DIVISOR = 31
    };
    bool is_framed = size >= LEAST_BYTES && size >= decoded_size / BEST_RATIO &&
                     (bytes[0] & METHOD_BITS) == DEFLATE &&
                     ncref_load_be(bytes, sizeof(uint16_t)) % HEADER_DIVISOR == 0;
    return is_framed ? size : 0;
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
    .measure = measure,
};

/* gzip: RFC 1952 members. */
#include "plugins/inflate.h"
#include "plugins/registry.h"

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    return ncref_inflate(NCREF_WRAPPER_GZIP, pass, err);
}

/* A member ends with the low 32 bits of its decoded size. */
static size_t measure(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    enum { LEAST_BYTES = 20 };
    static const uint8_t magic[] = {0x1f, 0x8b, 8};
    bool is_framed =
        size >= LEAST_BYTES && memcmp(bytes, magic, sizeof magic) == 0 &&
        ncref_load_le(bytes + size - sizeof(uint32_t), sizeof(uint32_t)) == (uint32_t)decoded_size;
    return is_framed ? size : 0;
}

static int encode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    return ncref_deflate(config, NCREF_WRAPPER_GZIP, pass, err);
}

const struct ncref_codec ncref_codec_gzip = {
    .name = "gzip",
    .config_size = sizeof(struct ncref_deflate),
    .configure = ncref_deflate_configure,
    .decode = decode,
    .encode = encode,
    .measure = measure,
};

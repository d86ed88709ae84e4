/* gzip: RFC 1952 members. */
#include "plugins/inflate.h"
#include "plugins/registry.h"

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    return ncref_inflate(NCREF_WRAPPER_GZIP, pass, err);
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
};

/* Codecs whose stored bytes are already what a pipeline yields. */
#include "plugins/registry.h"

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    (void)config;
    (void)err;
    setup->is_identity = true;
    return NC_NOERR;
}

/* Its writer zeroed the low bits of each float. */
const struct ncref_codec ncref_codec_bitround = {.name = "bitround", .configure = configure};

const struct ncref_codec ncref_codec_vlen_utf8 = {
    .name = "vlen-utf8",
    .configure = configure,
    .decodes_to_strings = true,
};

const struct ncref_codec ncref_codec_vlen_bytes = {
    .name = "vlen-bytes",
    .configure = configure,
    .decodes_to_strings = true,
};

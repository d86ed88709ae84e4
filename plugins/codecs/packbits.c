/* packbits: the number of padding bits, then booleans from each byte's high end. */
#include "plugins/registry.h"

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    (void)config;
    (void)err;
    setup->flow.size = 1 + ncref_ceil_div(setup->flow.size, 8);
    setup->flow.element_size = 1;
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    if (pass->in_size < 2 || pass->in[0] >= 8)
        return NCREF_FAIL_DAMAGED(err);
    const uint8_t *bits = pass->in + 1;
    size_t count = (pass->in_size - 1) * 8 - pass->in[0];
    NCREF_TRY(ncref_pass_reserve(pass, count, err));
    uint8_t *booleans = pass->out;
    for (size_t i = 0; i < count; i++)
        booleans[i] = (bits[i / 8] >> (7 - i % 8)) & 1;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_packbits = {
    .name = "packbits",
    .configure = configure,
    .decode = decode,
};

/* quantize: floats that were rounded when written, so decoding only casts them. */
#include "plugins/recast.h"
#include "plugins/registry.h"

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return ncref_recast_configure(config, setup, "dtype", "astype", err);
}

const struct ncref_codec ncref_codec_quantize = {
    .name = "quantize",
    .config_size = sizeof(struct ncref_recast),
    .configure = configure,
    .decode = ncref_recast_decode,
};

/* astype: values stored as another numeric type. */
#include "plugins/recast.h"
#include "plugins/registry.h"

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return ncref_recast_configure(config, setup, "decode_dtype", "encode_dtype", err);
}

const struct ncref_codec ncref_codec_astype = {
    .name = "astype",
    .config_size = sizeof(struct ncref_recast),
    .configure = configure,
    .decode = ncref_recast_decode,
};

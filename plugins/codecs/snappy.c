/* snappy: one raw block, as in Parquet's pages. */
#include "plugins/registry.h"

#include <snappy-c.h>

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const char *in = (const char *)pass->in;
    size_t size = 0;
    if (snappy_uncompressed_length(in, pass->in_size, &size) != SNAPPY_OK)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(ncref_pass_reserve(pass, size, err));
    snappy_status status = snappy_uncompress(in, pass->in_size, (char *)pass->out, &pass->out_size);
    return status == SNAPPY_OK ? NC_NOERR : NCREF_FAIL_DAMAGED(err);
}

const struct ncref_codec ncref_codec_snappy = {.name = "imagecodecs_snappy", .decode = decode};

/* adler32: zlib's sum of that name, by default before the data. */
#include "plugins/checksum.h"
#include "plugins/registry.h"

#include <libdeflate.h>

static uint32_t sum(const uint8_t *bytes, size_t size)
{
    return libdeflate_adler32(1, bytes, size);
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return ncref_checksum_configure(config, (struct ncref_checksum){sum, true}, setup, err);
}

const struct ncref_codec ncref_codec_adler32 = NCREF_CHECKSUM_CODEC("adler32", configure);

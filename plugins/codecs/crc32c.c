/* crc32c: the Castagnoli CRC. */
#include "plugins/checksum.h"
#include "plugins/registry.h"

static uint32_t sum(const uint8_t *bytes, size_t size)
{
    return ncref_crc32c(0, bytes, size);
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return ncref_checksum_configure(config, (struct ncref_checksum){sum, false}, setup, err);
}

const struct ncref_codec ncref_codec_crc32c = NCREF_CHECKSUM_CODEC("crc32c", configure);

/* Kerchunk's deflate: a member of a ZIP file, from its local header on. */
#include "plugins/inflate.h"
#include "plugins/registry.h"

#include <libdeflate.h>

enum { FLAGS_AT = 6, CRC_AT = 14, NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28, HEADER_BYTES = 30 };
#define CRC_FOLLOWS_DATA 0x08

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    const uint8_t *header = pass->in;
    if (pass->in_size < HEADER_BYTES || memcmp(header, "PK\3\4", 4) != 0)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the data does not start with a ZIP header");
    size_t start = HEADER_BYTES + ncref_load_le(header + NAME_LENGTH_AT, 2) +
                   ncref_load_le(header + EXTRA_LENGTH_AT, 2);
    if (start > pass->in_size)
        return NCREF_FAIL_DAMAGED(err);
    pass->in += start;
    pass->in_size -= start;
    NCREF_TRY(ncref_inflate(NCREF_WRAPPER_NONE, pass, err));
    if (!(header[FLAGS_AT] & CRC_FOLLOWS_DATA) &&
        libdeflate_crc32(0, pass->out, pass->out_size) != ncref_load_le(header + CRC_AT, 4))
        return NCREF_FAIL_DAMAGED(err);
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_zip_member = {.name = "deflate", .decode = decode};

/* numcodecs' lz4: the decoded size, then one block. */
#include "plugins/registry.h"

#include <lz4.h>

#define HEADER_BYTES sizeof(uint32_t)

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    if (pass->in_size < HEADER_BYTES || pass->in_size > INT32_MAX)
        return NCREF_FAIL_DAMAGED(err);
    uint64_t size = ncref_load_le(pass->in, HEADER_BYTES);
    if (size > LZ4_MAX_INPUT_SIZE)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(ncref_pass_reserve(pass, size, err));
    int written = LZ4_decompress_safe((const char *)pass->in + HEADER_BYTES, (char *)pass->out,
                                      (int)(pass->in_size - HEADER_BYTES), (int)size);
    return written == (int)size ? NC_NOERR : NCREF_FAIL_DAMAGED(err);
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    if (pass->in_size > LZ4_MAX_INPUT_SIZE)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk must be smaller than 2 GB");
    int room = LZ4_compressBound((int)pass->in_size);
    NCREF_TRY(ncref_pass_reserve(pass, HEADER_BYTES + (size_t)room, err));
    ncref_store_le(pass->out, pass->in_size, HEADER_BYTES);
    int size = LZ4_compress_default((const char *)pass->in, (char *)pass->out + HEADER_BYTES,
                                    (int)pass->in_size, room);
    pass->out_size = HEADER_BYTES + (size_t)size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_lz4 = {.name = "lz4", .decode = decode, .encode = encode};

/* lzf, h5py's filter 32000: a raw LZF stream. */
#include "plugins/registry.h"

#include <errno.h>
#include <liblzf/lzf.h>
#include <limits.h>

#define HEADER_BYTES sizeof(uint32_t)

/* imagecodecs puts the decoded size in front, unless told not to. */
static size_t header_size(const struct ncref_pass *pass)
{
    return ncref_json_is_false(ncref_json_member(pass->parameters, "header")) ? 0 : HEADER_BYTES;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t header_bytes = header_size(pass);
    if (pass->in_size <= header_bytes || pass->in_size > UINT_MAX)
        return NCREF_FAIL_DAMAGED(err);
    unsigned size = 0;
    do {
        NCREF_TRY(ncref_pass_grow(pass, err));
        size = lzf_decompress(pass->in + header_bytes, (unsigned)(pass->in_size - header_bytes),
                              pass->out, (unsigned)ncref_min(pass->out_size, UINT_MAX));
    } while (size == 0 && errno == E2BIG);
    pass->out_size = size;
    return size > 0 ? NC_NOERR : NCREF_FAIL_DAMAGED(err);
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t header_bytes = header_size(pass);
    size_t room = pass->in_size + pass->in_size / 16 + 16; /* LZF grows noise by 4% at most */
    if (room > UINT_MAX)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk must be smaller than 4 GB");
    NCREF_TRY(ncref_pass_reserve(pass, header_bytes + room, err));
    ncref_store_le(pass->out, pass->in_size, header_bytes);
    unsigned size =
        lzf_compress(pass->in, (unsigned)pass->in_size, pass->out + header_bytes, (unsigned)room);
    pass->out_size = header_bytes + size;
    return size > 0 ? NC_NOERR : NCREF_FAIL(err, NCREF_ECORRUPT, "compression failed");
}

const struct ncref_codec ncref_codec_lzf = {
    .name = "imagecodecs_lzf",
    .decode = decode,
    .encode = encode,
};

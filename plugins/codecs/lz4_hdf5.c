/* HDF5's LZ4 filter, 32004. A block that LZ4 does not shrink is stored as it is. */
#include "plugins/blocks.h"
#include "plugins/registry.h"

#include <lz4.h>

#define BLOCK_BYTES NCREF_GIB /* the filter's default */

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t block_bytes = 0;
    NCREF_TRY(ncref_blocks_open(pass, &block_bytes, err));
    for (size_t done = 0; done < pass->out_size; done += block_bytes) {
        size_t size = ncref_min(block_bytes, pass->out_size - done);
        size_t stored = 0;
        const char *block = ncref_blocks_next(pass, &stored);
        char *out = (char *)pass->out + done;
        if (!block || size == 0 || size > LZ4_MAX_INPUT_SIZE)
            return NCREF_FAIL_DAMAGED(err);
        if (stored == size)
            memcpy(out, block, size);
        else if (LZ4_decompress_safe(block, out, (int)stored, (int)size) != (int)size)
            return NCREF_FAIL_DAMAGED(err);
    }
    return NC_NOERR;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t lengths = ncref_ceil_div(pass->in_size, BLOCK_BYTES) * NCREF_BLOCKS_LENGTH_BYTES;
    NCREF_TRY(ncref_blocks_create(pass, ncref_min(BLOCK_BYTES, pass->in_size),
                                  lengths + pass->in_size, err));
    size_t written = NCREF_BLOCKS_HEADER_BYTES;
    for (size_t done = 0; done < pass->in_size; done += BLOCK_BYTES) {
        size_t size = ncref_min(BLOCK_BYTES, pass->in_size - done);
        const char *in = (const char *)pass->in + done;
        char *block = (char *)pass->out + written + NCREF_BLOCKS_LENGTH_BYTES;
        size_t stored = (size_t)LZ4_compress_default(in, block, (int)size, (int)size - 1);
        if (stored == 0) {
            memcpy(block, in, size);
            stored = size;
        }
        ncref_store_be(pass->out + written, stored, NCREF_BLOCKS_LENGTH_BYTES);
        written += NCREF_BLOCKS_LENGTH_BYTES + stored;
    }
    pass->out_size = written;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_lz4_hdf5 = {
    .name = "imagecodecs_lz4h5",
    .decode = decode,
    .encode = encode,
};

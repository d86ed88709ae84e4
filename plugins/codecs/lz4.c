/* LZ4 in two framings. numcodecs' has the decoded size, then one block. HDF5's filter 32004 has
 * several blocks, and stores one that does not shrink as it is. */
#include "plugins/blocks.h"
#include "plugins/registry.h"

#include <lz4.h>

#define HEADER_BYTES sizeof(uint32_t)
#define BLOCK_BYTES NCREF_GIB /* the filter's default */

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

static int decode_hdf5(struct ncref_pass *pass, struct ncref_error *err)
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

static int encode_hdf5(struct ncref_pass *pass, struct ncref_error *err)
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
    .decode = decode_hdf5,
    .encode = encode_hdf5,
};

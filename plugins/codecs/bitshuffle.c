/* bitshuffle, HDF5's filter 32008: within each block, bit 0 of every element, then bit 1, and so
 * on. Elements past the last multiple of eight stay as they are.
 *
 * "itemsize" and "blocksize" are as in imagecodecs, which has no name for the filter's own
 * compression. That has the id hdf5_bitshuffle, and "compression": "lz4" or "zstd". */
#include "plugins/blocks.h"
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <lz4.h>
#include <zstd.h>

#define GROUP 8 /* elements whose bits make a byte */
#define DEFAULT_BLOCK_BYTES 8192
#define MIN_DEFAULT_BLOCK 128
#define MAX_BLOCK_BYTES NCREF_GIB

enum compression { PLAIN, LZ4, ZSTD };

struct bitshuffle {
    size_t element_size;
    size_t block; /* in elements */
    enum compression compression;
};

static uint64_t transpose_bits(uint64_t square)
{
    uint64_t moved = (square ^ (square >> 7)) & 0x00AA00AA00AA00AAU;
    square ^= moved ^ (moved << 7);
    moved = (square ^ (square >> 14)) & 0x0000CCCC0000CCCCU;
    square ^= moved ^ (moved << 14);
    moved = (square ^ (square >> 28)) & 0x00000000F0F0F0F0U;
    return square ^ moved ^ (moved << 28);
}

static inline void move_square(uint8_t *to, size_t to_stride, const uint8_t *from,
                               size_t from_stride)
{
    uint64_t square = 0;
    for (size_t i = 0; i < GROUP; i++)
        square |= (uint64_t)from[i * from_stride] << (8 * i);
    square = transpose_bits(square);
    for (size_t i = 0; i < GROUP; i++)
        to[i * to_stride] = (uint8_t)(square >> (8 * i));
}

static void move_block(uint8_t *to, const uint8_t *from, size_t size, size_t element_size,
                       bool is_decoding)
{
    size_t groups = size / element_size / GROUP;
    for (size_t byte = 0; byte < element_size; byte++) {
        for (size_t group = 0; group < groups; group++) {
            size_t plain = group * GROUP * element_size + byte;
            size_t shuffled = byte * GROUP * groups + group;
            if (is_decoding)
                move_square(to + plain, element_size, from + shuffled, groups);
            else
                move_square(to + shuffled, groups, from + plain, element_size);
        }
    }
}

/* How many of `size` bytes lie in whole groups. */
static size_t grouped_bytes(const struct bitshuffle *bitshuffle, size_t size)
{
    return size - size % (GROUP * bitshuffle->element_size);
}

static int run_plain(const struct bitshuffle *bitshuffle, struct ncref_pass *pass, bool is_decoding,
                     struct ncref_error *err)
{
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size, err));
    size_t end = grouped_bytes(bitshuffle, pass->in_size);
    size_t block_bytes = bitshuffle->block * bitshuffle->element_size;
    for (size_t done = 0; done < end; done += block_bytes)
        move_block(pass->out + done, pass->in + done, ncref_min(block_bytes, end - done),
                   bitshuffle->element_size, is_decoding);
    memcpy(pass->out + end, pass->in + end, pass->in_size - end);
    return NC_NOERR;
}

static bool expand(enum compression compression, uint8_t *to, size_t size, const char *from,
                   size_t stored)
{
    if (compression == LZ4)
        return LZ4_decompress_safe(from, (char *)to, (int)stored, (int)size) == (int)size;
    return ZSTD_decompress(to, size, from, stored) == size;
}

static int read_blocks(const struct bitshuffle *bitshuffle, struct ncref_pass *pass,
                       struct ncref_block *scratch, struct ncref_error *err)
{
    size_t block_bytes = 0;
    NCREF_TRY(ncref_blocks_open(pass, &block_bytes, err));
    if (block_bytes == 0)
        block_bytes = bitshuffle->block * bitshuffle->element_size;
    if (block_bytes != grouped_bytes(bitshuffle, block_bytes) || block_bytes > MAX_BLOCK_BYTES)
        return NCREF_FAIL_DAMAGED(err);
    size_t end = grouped_bytes(bitshuffle, pass->out_size);
    NCREF_TRY(ncref_block_resize(scratch, ncref_min(block_bytes, end), err));
    for (size_t done = 0; done < end; done += block_bytes) {
        size_t size = ncref_min(block_bytes, end - done);
        size_t stored = 0;
        const char *block = ncref_blocks_next(pass, &stored);
        if (!block || !expand(bitshuffle->compression, scratch->data, size, block, stored))
            return NCREF_FAIL_DAMAGED(err);
        move_block(pass->out + done, scratch->data, size, bitshuffle->element_size, true);
    }
    if (pass->in_size < pass->out_size - end)
        return NCREF_FAIL_DAMAGED(err);
    memcpy(pass->out + end, pass->in, pass->out_size - end);
    return NC_NOERR;
}

static int write_blocks(const struct bitshuffle *bitshuffle, struct ncref_pass *pass,
                        struct ncref_block *scratch, struct ncref_error *err)
{
    size_t block_bytes = bitshuffle->block * bitshuffle->element_size;
    size_t end = grouped_bytes(bitshuffle, pass->in_size);
    size_t largest = ncref_min(block_bytes, end);
    size_t bound = ncref_max(ZSTD_compressBound(largest), (size_t)LZ4_compressBound((int)largest));
    size_t room = ncref_ceil_div(end, block_bytes) * (NCREF_BLOCKS_LENGTH_BYTES + bound);
    NCREF_TRY(ncref_blocks_create(pass, block_bytes, room + pass->in_size - end, err));
    NCREF_TRY(ncref_block_resize(scratch, largest, err));
    size_t written = NCREF_BLOCKS_HEADER_BYTES;
    for (size_t done = 0; done < end; done += block_bytes) {
        size_t size = ncref_min(block_bytes, end - done);
        char *block = (char *)pass->out + written + NCREF_BLOCKS_LENGTH_BYTES;
        move_block(scratch->data, pass->in + done, size, bitshuffle->element_size, false);
        size_t stored =
            bitshuffle->compression == LZ4
                ? (size_t)LZ4_compress_default((char *)scratch->data, block, (int)size, (int)bound)
                : ZSTD_compress(block, bound, scratch->data, size, ZSTD_CLEVEL_DEFAULT);
        if (ZSTD_isError(stored))
            return NCREF_FAIL_MEMORY(err);
        ncref_store_be(pass->out + written, stored, NCREF_BLOCKS_LENGTH_BYTES);
        written += NCREF_BLOCKS_LENGTH_BYTES + stored;
    }
    memcpy(pass->out + written, pass->in + end, pass->in_size - end);
    pass->out_size = written + pass->in_size - end;
    return NC_NOERR;
}

static int run(struct ncref_pass *pass, bool is_decoding, struct ncref_error *err)
{
    const struct bitshuffle *bitshuffle = pass->config;
    if (bitshuffle->compression == PLAIN)
        return run_plain(bitshuffle, pass, is_decoding, err);
    struct ncref_block scratch = ncref_workspace_borrow();
    int status = (is_decoding ? read_blocks : write_blocks)(bitshuffle, pass, &scratch, err);
    ncref_workspace_return(&scratch);
    return status;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    return run(pass, true, err);
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    return run(pass, false, err);
}

static int configure_plain(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct bitshuffle *bitshuffle = config;
    int64_t size = 1;
    int64_t block = 0;
    NCREF_TRY(ncref_setup_integer(setup, "itemsize", 1, NCREF_MIB, &size, err));
    NCREF_TRY(
        ncref_setup_integer(setup, "blocksize", 0, (int64_t)MAX_BLOCK_BYTES / size, &block, err));
    if (block % GROUP != 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"blocksize\" must be a multiple of %d", GROUP);
    bitshuffle->element_size = (size_t)size;
    size_t usual = DEFAULT_BLOCK_BYTES / bitshuffle->element_size / GROUP * GROUP;
    bitshuffle->block = block ? (size_t)block : ncref_max(usual, MIN_DEFAULT_BLOCK);
    return NC_NOERR;
}

static int configure_compressed(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct bitshuffle *bitshuffle = config;
    const char *name = ncref_json_member_text(setup->parameters, "compression");
    if (!name || (strcmp(name, "lz4") != 0 && strcmp(name, "zstd") != 0))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"compression\" must be \"lz4\" or \"zstd\"");
    bitshuffle->compression = strcmp(name, "lz4") == 0 ? LZ4 : ZSTD;
    ncref_setup_compresses(setup);
    return configure_plain(config, setup, err);
}

const struct ncref_codec ncref_codec_bitshuffle = {
    .name = "imagecodecs_bitshuffle",
    .config_size = sizeof(struct bitshuffle),
    .configure = configure_plain,
    .decode = decode,
    .encode = encode,
};

const struct ncref_codec ncref_codec_bitshuffle_hdf5 = {
    .name = "hdf5_bitshuffle",
    .config_size = sizeof(struct bitshuffle),
    .configure = configure_compressed,
    .decode = decode,
    .encode = encode,
};

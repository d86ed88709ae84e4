/* The framing of HDF5's LZ4 and bitshuffle filters: the decoded size and the block size, then each
 * block after its stored length, all big-endian. */
#ifndef NCREF_PLUGINS_BLOCKS_H
#define NCREF_PLUGINS_BLOCKS_H

#include "plugins/codec.h"

#define NCREF_BLOCKS_HEADER_BYTES 12
#define NCREF_BLOCKS_LENGTH_BYTES 4

/* Reads the header, reserves the output, and moves `in` past the header. */
static inline int ncref_blocks_open(struct ncref_pass *pass, size_t *block_bytes,
                                    struct ncref_error *err)
{
    if (pass->in_size < NCREF_BLOCKS_HEADER_BYTES)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(ncref_pass_reserve(pass, ncref_load_be(pass->in, sizeof(uint64_t)), err));
    *block_bytes = ncref_load_be(pass->in + sizeof(uint64_t), sizeof(uint32_t));
    pass->in += NCREF_BLOCKS_HEADER_BYTES;
    pass->in_size -= NCREF_BLOCKS_HEADER_BYTES;
    return NC_NOERR;
}

/* The next stored block, which `in` moves past. Null if the data is cut short. */
static inline const char *ncref_blocks_next(struct ncref_pass *pass, size_t *size)
{
    if (pass->in_size < NCREF_BLOCKS_LENGTH_BYTES)
        return NULL;
    *size = ncref_load_be(pass->in, NCREF_BLOCKS_LENGTH_BYTES);
    if (*size > pass->in_size - NCREF_BLOCKS_LENGTH_BYTES || *size > INT32_MAX)
        return NULL;
    const uint8_t *block = pass->in + NCREF_BLOCKS_LENGTH_BYTES;
    pass->in = block + *size;
    pass->in_size -= NCREF_BLOCKS_LENGTH_BYTES + *size;
    return (const char *)block;
}

/* Reserves room for the header and `room` more bytes, and writes the header. */
static inline int ncref_blocks_create(struct ncref_pass *pass, size_t block_bytes, size_t room,
                                      struct ncref_error *err)
{
    NCREF_TRY(ncref_pass_reserve(pass, NCREF_BLOCKS_HEADER_BYTES + room, err));
    ncref_store_be(pass->out, pass->in_size, sizeof(uint64_t));
    ncref_store_be(pass->out + sizeof(uint64_t), block_bytes, sizeof(uint32_t));
    return NC_NOERR;
}

#endif

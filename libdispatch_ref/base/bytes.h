/* Integers at any alignment, in either byte order. */
#ifndef NCREF_BASE_BYTES_H
#define NCREF_BASE_BYTES_H

#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ncref needs a little-endian platform");

/* `size` is at most 8. */
static inline uint64_t ncref_load_le(const void *from, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, from, size);
    return value;
}

static inline void ncref_store_le(void *to, uint64_t value, size_t size)
{
    memcpy(to, &value, size);
}

/* `size` is from 1 to 8. */
static inline uint64_t ncref_load_be(const void *from, size_t size)
{
    return __builtin_bswap64(ncref_load_le(from, size)) >> (64 - 8 * size);
}

static inline void ncref_store_be(void *to, uint64_t value, size_t size)
{
    ncref_store_le(to, __builtin_bswap64(value << (64 - 8 * size)), size);
}

#endif

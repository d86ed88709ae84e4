/* Unsigned integers in seven bits a byte, lowest first (LEB128). */
#ifndef NCREF_BASE_VARINT_H
#define NCREF_BASE_VARINT_H

#include "base/buf.h"

#include <stdint.h>

#define NCREF_MOST_VARINT_BYTES 10

/* Returns the end of what it wrote. */
static inline uint8_t *ncref_varint_put(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline void ncref_varint_append(struct ncref_buf *out, uint64_t number)
{
    uint8_t bytes[NCREF_MOST_VARINT_BYTES];
    ncref_buf_append(out, bytes, (size_t)(ncref_varint_put(bytes, number) - bytes));
}

/* Advances *at. False if the number is too long or does not end before `end`. */
static inline bool ncref_varint_take(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && *at != end; shift += 7) {
        uint8_t byte = *(*at)++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

#endif

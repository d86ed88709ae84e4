/* The Castagnoli CRC, by the processor's instruction where there is one. */
#ifndef NCREF_BASE_CRC32C_H
#define NCREF_BASE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Start with a `crc` of 0, and pass a result back in to continue it. */
uint32_t ncref_crc32c(uint32_t crc, const void *bytes, size_t size);

#endif

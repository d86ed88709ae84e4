#include "base/crc32c.h"

#include "base/bytes.h"
#include "base/cpu.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL 0x82F63B78U /* reflected */
#define WORD sizeof(uint64_t)

/* tables[n][b] is the remainder of the byte b followed by n zero bytes. */
static uint32_t tables[WORD][256];
static pthread_once_t tables_once = PTHREAD_ONCE_INIT;

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (size_t zeros = 0; zeros < WORD; zeros++) {
            for (int bit = 0; bit < 8; bit++)
                remainder = (remainder >> 1) ^ (remainder & 1 ? POLYNOMIAL : 0);
            tables[zeros][byte] = remainder;
        }
    }
}

static uint32_t update_portable(uint32_t state, const uint8_t *bytes, size_t size)
{
    pthread_once(&tables_once, fill_tables);
    for (; size >= WORD; bytes += WORD, size -= WORD) {
        uint64_t word = ncref_load_le(bytes, WORD) ^ state;
        state = 0;
        for (size_t i = 0; i < WORD; i++)
            state ^= tables[WORD - 1 - i][(uint8_t)(word >> (8 * i))];
    }
    for (size_t i = 0; i < size; i++)
        state = (state >> 8) ^ tables[0][(uint8_t)(state ^ bytes[i])];
    return state;
}

#ifdef NCREF_X86
#include <immintrin.h>

NCREF_TARGET_AVX2 static uint32_t update_x86(uint32_t state, const uint8_t *bytes, size_t size)
{
    uint64_t wide = state;
    for (; size >= WORD; bytes += WORD, size -= WORD)
        wide = _mm_crc32_u64(wide, ncref_load_le(bytes, WORD));
    state = (uint32_t)wide;
    for (size_t i = 0; i < size; i++)
        state = _mm_crc32_u8(state, bytes[i]);
    return state;
}
#endif

uint32_t ncref_crc32c(uint32_t crc, const void *bytes, size_t size)
{
#ifdef NCREF_X86
    if (ncref_cpu_has_avx2())
        return ~update_x86(~crc, bytes, size);
#endif
    return ~update_portable(~crc, bytes, size);
}

/* Byte order. */
#include "base/bytes.h"
#include "base/cpu.h"
#include "plugins/dtype.h"

#ifdef NCREF_X86
#include <immintrin.h>

/* Returns the number of bytes done. */
NCREF_TARGET_AVX2 static size_t swap_avx2(uint8_t *to, const uint8_t *from, size_t size,
                                          size_t element_size)
{
    const __m256i ascending = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    __m256i order = _mm256_xor_si256(ascending, _mm256_set1_epi8((char)(element_size - 1)));
    size_t done = 0;
    for (; done + sizeof order <= size; done += sizeof order) {
        __m256i bytes = _mm256_loadu_si256((const void *)(from + done));
        _mm256_storeu_si256((void *)(to + done), _mm256_shuffle_epi8(bytes, order));
    }
    return done;
}
#endif

static inline void swap_each(uint8_t *to, const uint8_t *from, size_t start, size_t end,
                             size_t element_size)
{
    for (size_t i = start; i < end; i += element_size)
        ncref_store_le(to + i, ncref_load_be(from + i, element_size), element_size);
}

void ncref_swap_bytes(void *to, const void *from, size_t count, size_t element_size)
{
    size_t size = count * element_size;
    size_t done = 0;
#ifdef NCREF_X86
    if (ncref_cpu_has_avx2())
        done = swap_avx2(to, from, size, element_size);
#endif
    /* A constant size makes each loop a load, a swap and a store. */
    switch (element_size) {
    case 2:
        swap_each(to, from, done, size, 2);
        break;
    case 4:
        swap_each(to, from, done, size, 4);
        break;
    case 8:
        swap_each(to, from, done, size, 8);
        break;
    default:
        swap_each(to, from, done, size, 1);
    }
}

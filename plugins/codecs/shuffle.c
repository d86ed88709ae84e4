/* shuffle: byte 0 of every element, then byte 1, and so on. As in HDF5, bytes that make no whole
 * element stay at the end, which is where netCDF-C's checksum is. */
#include "base/cpu.h"
#include "plugins/registry.h"

#define DEFAULT_ELEMENT_SIZE 4
#define ALWAYS_INLINE inline __attribute__((always_inline))

#ifdef NCREF_X86
#include <immintrin.h>

#define VECTOR 32 /* bytes in one, and so elements in a step */
#define LANE 16
#define MAX_WIDTH 8

/* Within each lane, rotates the bits of every byte's index across `width` vectors left by one. */
NCREF_TARGET_AVX2 static ALWAYS_INLINE void riffle(__m256i *vectors, size_t width)
{
    __m256i mixed[MAX_WIDTH];
    for (size_t i = 0; i < width / 2; i++) {
        mixed[2 * i] = _mm256_unpacklo_epi8(vectors[i], vectors[i + width / 2]);
        mixed[2 * i + 1] = _mm256_unpackhi_epi8(vectors[i], vectors[i + width / 2]);
    }
    for (size_t i = 0; i < width; i++)
        vectors[i] = mixed[i];
}

NCREF_TARGET_AVX2 static ALWAYS_INLINE size_t gather_vectors(uint8_t *to, const uint8_t *from,
                                                             size_t count, size_t width)
{
    size_t done = 0;
    for (; done + VECTOR <= count; done += VECTOR) {
        __m256i vectors[MAX_WIDTH];
        for (size_t i = 0; i < width; i++)
            vectors[i] = _mm256_loadu_si256((const void *)(from + i * count + done));
        for (size_t span = 1; span < width; span *= 2)
            riffle(vectors, width);
        uint8_t *first = to + done * width;
        for (size_t i = 0; i < width; i += 2)
            _mm256_storeu_si256((void *)(first + i * LANE),
                                _mm256_permute2x128_si256(vectors[i], vectors[i + 1], 0x20));
        for (size_t i = 0; i < width; i += 2)
            _mm256_storeu_si256((void *)(first + (width + i) * LANE),
                                _mm256_permute2x128_si256(vectors[i], vectors[i + 1], 0x31));
    }
    return done;
}

NCREF_TARGET_AVX2 static ALWAYS_INLINE size_t spread_vectors(uint8_t *to, const uint8_t *from,
                                                             size_t count, size_t width)
{
    size_t done = 0;
    for (; done + VECTOR <= count; done += VECTOR) {
        __m256i vectors[MAX_WIDTH];
        const uint8_t *first = from + done * width;
        for (size_t i = 0; i < width; i++)
            vectors[i] = _mm256_loadu2_m128i((const void *)(first + (width + i) * LANE),
                                             (const void *)(first + i * LANE));
        for (size_t span = 1; span < LANE; span *= 2)
            riffle(vectors, width);
        for (size_t i = 0; i < width; i++)
            _mm256_storeu_si256((void *)(to + i * count + done), vectors[i]);
    }
    return done;
}

/* Returns the number of elements done. Constant widths keep the vectors in registers. */
NCREF_TARGET_AVX2 static size_t move_avx2(uint8_t *to, const uint8_t *from, size_t count,
                                          size_t element_size, bool is_decoding)
{
    switch (element_size) {
    case 2:
        return is_decoding ? gather_vectors(to, from, count, 2)
                           : spread_vectors(to, from, count, 2);
    case 4:
        return is_decoding ? gather_vectors(to, from, count, 4)
                           : spread_vectors(to, from, count, 4);
    case 8:
        return is_decoding ? gather_vectors(to, from, count, 8)
                           : spread_vectors(to, from, count, 8);
    default:
        return 0;
    }
}
#endif

static ALWAYS_INLINE void move_each(uint8_t *restrict to, const uint8_t *restrict from,
                                    size_t first, size_t count, size_t width, bool is_decoding)
{
    for (size_t i = first; i < count; i++) {
        for (size_t byte = 0; byte < width; byte++) {
            if (is_decoding)
                to[i * width + byte] = from[byte * count + i];
            else
                to[byte * count + i] = from[i * width + byte];
        }
    }
}

static ALWAYS_INLINE void move_all(uint8_t *to, const uint8_t *from, size_t size,
                                   size_t element_size, bool is_decoding)
{
    size_t count = size / element_size;
    size_t done = 0;
#ifdef NCREF_X86
    if (ncref_cpu_has_avx2())
        done = move_avx2(to, from, count, element_size, is_decoding);
#endif
    /* Constant widths let the compiler use the vectors of other processors. */
    if (element_size == 2)
        move_each(to, from, done, count, 2, is_decoding);
    else if (element_size == 4)
        move_each(to, from, done, count, 4, is_decoding);
    else
        move_each(to, from, done, count, element_size, is_decoding);
    size_t whole = count * element_size;
    memcpy(to + whole, from + whole, size - whole);
}

void ncref_unshuffle(uint8_t *to, const uint8_t *from, size_t size, size_t element_size)
{
    move_all(to, from, size, element_size, true);
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size, err));
    ncref_unshuffle(pass->out, pass->in, pass->in_size, *(const size_t *)pass->config);
    return NC_NOERR;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size, err));
    move_all(pass->out, pass->in, pass->in_size, *(const size_t *)pass->config, false);
    return NC_NOERR;
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    int64_t element_size = DEFAULT_ELEMENT_SIZE;
    /* 0 would be ambiguous: no shuffle to numcodecs, and the size of the type to NCZarr. */
    NCREF_TRY(ncref_setup_integer(setup, "elementsize", 1, INT32_MAX, &element_size, err));
    *(size_t *)config = (size_t)element_size;
    setup->is_identity = element_size == 1;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_shuffle = {
    .name = "shuffle",
    .config_size = sizeof(size_t),
    .configure = configure,
    .decode = decode,
    .encode = encode,
};

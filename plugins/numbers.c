#include "plugins/numbers.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "base/cpu.h"

#include <math.h>

#define BATCH 512

#define HALF_SIGN 0x8000U
#define HALF_INFINITY 0x7c00U
#define HALF_NAN 0x7e00U
#define HALF_FRACTION_BITS 10
#define HALF_MIN_EXPONENT (-14)
#define HALF_OVERFLOW 65520.0

const struct ncref_dtype ncref_float64 = {.kind = NCREF_KIND_FLOAT, .size = sizeof(double)};

static uint64_t to_half(double value)
{
    uint64_t sign = signbit(value) ? HALF_SIGN : 0;
    double magnitude = fabs(value);
    if (isnan(value))
        return sign | HALF_NAN;
    if (magnitude >= HALF_OVERFLOW)
        return sign | HALF_INFINITY;
    int exponent = magnitude < ldexp(1, HALF_MIN_EXPONENT) ? HALF_MIN_EXPONENT : ilogb(magnitude);
    /* The leading bit, and a carry from rounding, add to the exponent's field. */
    uint64_t digits = (uint64_t)nearbyint(ldexp(magnitude, HALF_FRACTION_BITS - exponent));
    return sign | (((uint64_t)(exponent - HALF_MIN_EXPONENT) << HALF_FRACTION_BITS) + digits);
}

double ncref_round_to_float(double value, size_t size)
{
    if (size == 2)
        return ncref_half_to_float((uint32_t)to_half(value));
    return size == sizeof(float) ? (float)value : value;
}

static inline void load_each(union ncref_wide *batch, const uint8_t *from, size_t count,
                             size_t size)
{
    for (size_t i = 0; i < count; i++)
        batch[i].bits = ncref_load_le(from + i * size, size);
}

static inline void store_each(uint8_t *to, const union ncref_wide *batch, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        ncref_store_le(to + i * size, batch[i].bits, size);
}

/* A constant size makes each element one move. */
#define WITH_CONSTANT_SIZE(size, function, ...)                                                    \
    ((size) == 1   ? function(__VA_ARGS__, 1)                                                      \
     : (size) == 2 ? function(__VA_ARGS__, 2)                                                      \
     : (size) == 4 ? function(__VA_ARGS__, 4)                                                      \
                   : function(__VA_ARGS__, 8))

static bool is_signed(const struct ncref_dtype *type)
{
    return type->kind != NCREF_KIND_UINT && type->kind != NCREF_KIND_BOOL;
}

static void widen(union ncref_wide *batch, const struct ncref_dtype *type, size_t count)
{
    size_t spare_bits = 64 - 8 * type->size;
    if (type->big_endian)
        for (size_t i = 0; i < count; i++)
            batch[i].bits = __builtin_bswap64(batch[i].bits) >> spare_bits;
    if (type->kind == NCREF_KIND_FLOAT && type->size == 2)
        for (size_t i = 0; i < count; i++)
            batch[i].real = ncref_half_to_float((uint32_t)batch[i].bits);
    else if (type->kind == NCREF_KIND_FLOAT && type->size == 4)
        for (size_t i = 0; i < count; i++)
            batch[i].real = (union ncref_single){.bits = (uint32_t)batch[i].bits}.real;
    else if (is_signed(type))
        for (size_t i = 0; i < count; i++)
            batch[i].integer = (int64_t)(batch[i].bits << spare_bits) >> spare_bits;
}

static uint64_t truncate_real(double value)
{
    if (value >= 0x1p63 && value < 0x1p64)
        return (uint64_t)value;
    return (uint64_t)(fabs(value) < 0x1p63 ? (int64_t)value : INT64_MIN);
}

/* An integer goes straight to float, because a step through double would round twice. */
static double to_real(union ncref_wide value, bool has_sign, size_t size)
{
    if (size == sizeof(float))
        return has_sign ? (float)value.integer : (float)value.bits;
    return has_sign ? (double)value.integer : (double)value.bits;
}

static void change_kind(union ncref_wide *batch, const struct ncref_dtype *to_type,
                        const struct ncref_dtype *from_type, size_t count)
{
    bool from_real = from_type->kind == NCREF_KIND_FLOAT;
    bool has_sign = is_signed(from_type);
    if (to_type->kind == NCREF_KIND_BOOL)
        for (size_t i = 0; i < count; i++)
            batch[i].bits = from_real ? batch[i].real != 0 : batch[i].bits != 0;
    else if (to_type->kind == NCREF_KIND_FLOAT && !from_real)
        for (size_t i = 0; i < count; i++)
            batch[i].real = to_real(batch[i], has_sign, to_type->size);
    else if (to_type->kind != NCREF_KIND_FLOAT && from_real)
        for (size_t i = 0; i < count; i++)
            batch[i].bits = truncate_real(batch[i].real);
}

static void narrow(union ncref_wide *batch, const struct ncref_dtype *type, size_t count)
{
    if (type->kind == NCREF_KIND_FLOAT && type->size == 2)
        for (size_t i = 0; i < count; i++)
            batch[i].bits = to_half(batch[i].real);
    else if (type->kind == NCREF_KIND_FLOAT && type->size == 4)
        for (size_t i = 0; i < count; i++)
            batch[i].bits = (union ncref_single){.real = (float)batch[i].real}.bits;
    if (type->big_endian)
        for (size_t i = 0; i < count; i++)
            batch[i].bits = __builtin_bswap64(batch[i].bits << (64 - 8 * type->size));
}

/* Each cast widens a batch to 64 bits, changes its kind, and narrows it. */
void ncref_numbers_cast(void *to, const struct ncref_dtype *to_type, const void *from,
                        const struct ncref_dtype *from_type, size_t count)
{
    union ncref_wide batch[BATCH];
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = ncref_min(BATCH, count - done);
        const uint8_t *source = (const uint8_t *)from + done * from_type->size;
        uint8_t *target = (uint8_t *)to + done * to_type->size;
        WITH_CONSTANT_SIZE(from_type->size, load_each, batch, source, length);
        widen(batch, from_type, length);
        change_kind(batch, to_type, from_type, length);
        narrow(batch, to_type, length);
        WITH_CONSTANT_SIZE(to_type->size, store_each, target, batch, length);
    }
}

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
    WITH_CONSTANT_SIZE(element_size, swap_each, to, from, done, size);
}

/* Arithmetic on sizes that come from files. */
#ifndef NCREF_BASE_CHECKED_H
#define NCREF_BASE_CHECKED_H

#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "ncref needs a 64-bit platform");

/* Each is true if the result fits in *result. */
#define NCREF_ADD_FITS(a, b, result) (!__builtin_add_overflow((a), (b), (result)))
#define NCREF_MUL_FITS(a, b, result) (!__builtin_mul_overflow((a), (b), (result)))

#define NCREF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NCREF_CONTAINER_OF(pointer, type, member)                                                  \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define NCREF_KIB ((size_t)1 << 10)
#define NCREF_MIB ((size_t)1 << 20)
#define NCREF_GIB ((size_t)1 << 30)

static inline uint64_t ncref_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ncref_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t ncref_ceil_div(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

#define NCREF_ORDER(a, b) (((a) > (b)) - ((a) < (b))) /* for qsort */

static inline uint64_t ncref_gcd(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif

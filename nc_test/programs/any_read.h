/* Any of netCDF's reading calls, in any memory type, as data. */
#ifndef NCREF_TEST_ANY_READ_H
#define NCREF_TEST_ANY_READ_H

#include <float.h>
#include <limits.h>
#include <netcdf.h>
#include <stddef.h>
#include <stdio.h>

enum { MAX_RANK = 5 };

enum form { VAR1, VARA, VARS, VARM, VAR, FORMS };

enum { NULL_START = 1, NULL_COUNT = 2, NULL_STRIDE = 4, NULL_MAP = 8 };

struct call {
    enum form form;
    const struct memory_type *type;
    unsigned nulls; /* the arguments to pass as null */
    size_t start[MAX_RANK];
    size_t count[MAX_RANK];
    ptrdiff_t stride[MAX_RANK];
    ptrdiff_t map[MAX_RANK];
};

struct memory_type {
    const char *suffix;
    size_t size;      /* 0 for the variable's own type */
    double low, high; /* C defines the cast of a real number between these */
    int (*read)(int ncid, int varid, const struct call *call, void *values);
};

#define DEFINE_READ(suffix)                                                                        \
    static int any_read##suffix(int ncid, int varid, const struct call *call, void *values)        \
    {                                                                                              \
        const size_t *start = call->nulls & NULL_START ? NULL : call->start;                       \
        const size_t *count = call->nulls & NULL_COUNT ? NULL : call->count;                       \
        const ptrdiff_t *stride = call->nulls & NULL_STRIDE ? NULL : call->stride;                 \
        const ptrdiff_t *map = call->nulls & NULL_MAP ? NULL : call->map;                          \
        switch (call->form) {                                                                      \
        case VAR1:                                                                                 \
            return nc_get_var1##suffix(ncid, varid, start, values);                                \
        case VARA:                                                                                 \
            return nc_get_vara##suffix(ncid, varid, start, count, values);                         \
        case VARS:                                                                                 \
            return nc_get_vars##suffix(ncid, varid, start, count, stride, values);                 \
        case VARM:                                                                                 \
            return nc_get_varm##suffix(ncid, varid, start, count, stride, map, values);            \
        default:                                                                                   \
            return nc_get_var##suffix(ncid, varid, values);                                        \
        }                                                                                          \
    }

/* netCDF-C casts reals to unsigned long long by way of long long, and so is wrong above 2^63. */
/* clang-format off */
#define EACH_MEMORY_TYPE(X)                                  \
    X(, 0, -DBL_MAX, DBL_MAX)                                \
    X(_double, sizeof(double), -DBL_MAX, DBL_MAX)            \
    X(_float, sizeof(float), -FLT_MAX, FLT_MAX)              \
    X(_schar, 1, SCHAR_MIN, SCHAR_MAX)                       \
    X(_uchar, 1, 0, UCHAR_MAX)                               \
    X(_short, sizeof(short), SHRT_MIN, SHRT_MAX)             \
    X(_ushort, sizeof(short), 0, USHRT_MAX)                  \
    X(_int, sizeof(int), INT_MIN, INT_MAX)                   \
    X(_uint, sizeof(int), 0, UINT_MAX)                       \
    X(_long, sizeof(long), -9.2e18, 9.2e18)                  \
    X(_longlong, sizeof(long long), -9.2e18, 9.2e18)         \
    X(_ulonglong, sizeof(long long), 0, 9.2e18)              \
    X(_text, 1, 0, 0)                                        \
    X(_string, sizeof(char *), 0, 0)
/* clang-format on */

#define READ_FUNCTION(suffix, size, low, high) DEFINE_READ(suffix)
#define TYPE_ENTRY(suffix, size, low, high) {#suffix, size, low, high, any_read##suffix},

EACH_MEMORY_TYPE(READ_FUNCTION)
static const struct memory_type memory_types[] = {EACH_MEMORY_TYPE(TYPE_ENTRY)};

enum { AS_STORED, AS_DOUBLE, MEMORY_TYPES = sizeof memory_types / sizeof *memory_types };

static void print_call(FILE *out, const struct call *call, int rank)
{
    static const char *const forms[] = {"var1", "vara", "vars", "varm", "var"};
    fprintf(out, "nc_get_%s%s, null arguments %#x", forms[call->form], call->type->suffix,
            call->nulls);
    for (int dim = 0; dim < rank; dim++)
        fprintf(out, ", [start %zu count %zu stride %td map %td]", call->start[dim],
                call->count[dim], call->stride[dim], call->map[dim]);
}

#endif

/* The types of stored elements, as Zarr and numpy describe them. */
#ifndef NCREF_PLUGINS_DTYPE_H
#define NCREF_PLUGINS_DTYPE_H

#include "base/grid.h"
#include "base/json_tree.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ncref_kind {
    NCREF_KIND_UNKNOWN,
    NCREF_KIND_INT,
    NCREF_KIND_UINT,
    NCREF_KIND_FLOAT, /* 2, 4 or 8 bytes */
    NCREF_KIND_BOOL,
    NCREF_KIND_DATETIME,
    NCREF_KIND_TIMEDELTA,
    NCREF_KIND_BYTES,  /* padded with NULs */
    NCREF_KIND_UTF32,  /* padded with NULs */
    NCREF_KIND_VLEN,   /* strings of any length; `size` is 0 */
    NCREF_KIND_STRUCT, /* complex numbers too, with the fields "r" and "i" */
    NCREF_KIND_RAW,
};

struct ncref_dtype {
    enum ncref_kind kind;
    size_t size;
    bool big_endian;
    char time_unit[4];   /* numpy's: "s", "ns", "D", ... */
    uint64_t time_scale; /* units a tick */
    size_t field_count, field_capacity;
    struct ncref_field *fields;
};

/* A member of a struct. Nested structs are flattened, with '.' in the names. */
struct ncref_field {
    char *name;
    size_t offset;
    struct ncref_dtype dtype;
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
};

/* Parses a Zarr v2 dtype: a string such as "<f4", or a list of fields. */
int ncref_dtype_parse(const struct ncref_item *description, struct ncref_dtype *dtype,
                      struct ncref_error *err);
int ncref_dtype_parse_text(const char *text, struct ncref_dtype *dtype, struct ncref_error *err);
void ncref_dtype_reset(struct ncref_dtype *dtype);

/* Whether the type is an integer, a float, or stored like one (bool, datetime, timedelta). */
bool ncref_dtype_is_number(const struct ncref_dtype *dtype);

static inline bool ncref_dtype_is_time(const struct ncref_dtype *dtype)
{
    return dtype->kind == NCREF_KIND_DATETIME || dtype->kind == NCREF_KIND_TIMEDELTA;
}

/* CF's word for one of numpy's units of time, or null. Weeks give "days". */
const char *ncref_time_unit_in_cf(const char *unit);

#endif

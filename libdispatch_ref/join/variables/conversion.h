/* Types, units and packing: what may differ between inputs, and what the result then shows. */
#ifndef NCREF_JOIN_VARIABLES_CONVERSION_H
#define NCREF_JOIN_VARIABLES_CONVERSION_H

#include "join/variables/catalog.h"

enum ncref_conversion_kind {
    NCREF_AS_STORED,
    NCREF_UNPACKED, /* types or packing differ */
    NCREF_REBASED,  /* the same for a time or the coordinate, or their units differ */
};

/* How the result shows a variable's values. Gaps, and the values that are inlined, refine it. */
struct ncref_conversion {
    enum ncref_conversion_kind kind;
    nc_type type;
    const char *units;
    bool inputs_differ;     /* equal stored values mean different things in them */
    bool needs_64_bits;     /* it is unpacked from integers that a double may not hold */
    bool has_missing;       /* it has gaps, or inlined values include missing ones */
    bool keeps_fill;        /* the first input's _FillValue suits converted values too */
    union ncref_value fill; /* what stands in its gaps, if it is shown as stored */
};

/* The `units` with which ncref_range_read gives physical values. */
static inline const char *ncref_conversion_units(const struct ncref_conversion *conversion)
{
    return conversion->units ? conversion->units : "";
}

/* Fails if the inputs' types or units cannot be brought together. */
int ncref_conversion_choose(const struct ncref_catalog *catalog,
                            const struct ncref_joined_var *joined,
                            struct ncref_conversion *conversion, struct ncref_error *err);
/* Changes it to show the variable unpacked. */
int ncref_conversion_unpack(const struct ncref_joined_var *joined,
                            struct ncref_conversion *conversion, struct ncref_error *err);

#endif

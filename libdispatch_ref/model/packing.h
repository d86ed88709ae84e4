/* CF's packing and masking of numbers. */
#ifndef NCREF_MODEL_PACKING_H
#define NCREF_MODEL_PACKING_H

#include "model/dataset.h"

#define NCREF_MAX_MISSING 8

/* How CF's attributes turn a variable's numbers into physical values. Masking comes first. */
struct ncref_packing {
    nc_type type; /* of the numbers, unsigned if `_Unsigned` says so */
    double scale;
    double offset;
    bool in_float; /* scale_factor and add_offset are floats, and so is the arithmetic */
    double valid_min;
    double valid_max;
    size_t missing_count;
    double missing[NCREF_MAX_MISSING];
};

/* Reads the attributes of a numeric variable of `type`. */
int ncref_packing_read(const struct ncref_attrs *attrs, nc_type type, struct ncref_packing *packing,
                       struct ncref_error *err);
/* Whether both give every number the same meaning. */
bool ncref_packing_equals(const struct ncref_packing *a, const struct ncref_packing *b);
/* Whether the physical values are 64-bit integers, which a double may not hold. */
static inline bool ncref_packing_is_wide(const struct ncref_packing *packing)
{
    return (packing->type == NC_INT64 || packing->type == NC_UINT64) && packing->scale == 1 &&
           packing->offset == 0;
}
/* Writes physical values as `type`, NC_FLOAT or NC_DOUBLE, with `fill` for the missing ones. */
void ncref_unpack(const struct ncref_packing *packing, const void *numbers, size_t count,
                  nc_type type, double fill, void *values);

/* Whether a stored value counts as missing. */
bool ncref_packing_masks(const struct ncref_packing *packing, const union ncref_value *value);

#endif

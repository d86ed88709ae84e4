/* Which input supplies each step of a variable. */
#ifndef NCREF_JOIN_VARIABLES_RANGES_H
#define NCREF_JOIN_VARIABLES_RANGES_H

#include "join/inputs/values.h"
#include "join/variables/catalog.h"

/* Steps that two inputs both have, and whose values must prove equal. */
struct ncref_duplicate {
    struct ncref_step_range first, second;
};

struct ncref_var_ranges {
    struct ncref_step_range *items; /* cover the axis in order; a fixed variable has one */
    size_t count, capacity;
    struct ncref_duplicate *duplicates;
    size_t duplicate_count, duplicate_capacity;
};

/* Fills zeroed ranges, whose two arrays the caller frees also after a failure. It fails at overlaps
 * and gaps that the options do not allow. */
int ncref_var_ranges_choose(const struct ncref_joined_var *joined, const struct ncref_axis *axis,
                            const struct ncref_join_options *options,
                            struct ncref_var_ranges *ranges, struct ncref_error *err);

#endif

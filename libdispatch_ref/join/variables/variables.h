/* What becomes of each variable: its type and units, who supplies each step, and whether the result
 * refers to its chunks or holds its values. */
#ifndef NCREF_JOIN_VARIABLES_VARIABLES_H
#define NCREF_JOIN_VARIABLES_VARIABLES_H

#include "join/chunks/arrangement.h"
#include "join/variables/conversion.h"
#include "join/variables/ranges.h"

/* The first 128 bits of the SHA-256 of some values, in hexadecimal. */
struct ncref_value_digest {
    char text[33];
};

struct ncref_var_plan {
    const struct ncref_joined_var *joined;
    struct ncref_conversion conversion;
    struct ncref_var_ranges ranges;
    struct ncref_arrangement *arrangement; /* of its chunks; null if it is inlined */
    void *values;                          /* if it is inlined */
    size_t value_count;
    struct ncref_value_digest digest; /* of a fixed one that was compared; or empty */
    bool must_follow;                 /* it is fixed and differs, so it needs the dimension */
    struct ncref_var *var;            /* in the result, once it is defined */
};

struct ncref_var_plans {
    struct ncref_var_plan *items; /* in the catalog's order */
    size_t count;
    struct ncref_map differing_attrs; /* as VAR:NAME */
    bool must_follow;                 /* one of them must, and they are of no further use */
};

/* Fills zeroed plans, which the caller resets also after a failure. It reads the values that are
 * compared or inlined. */
int ncref_var_plans_make(const struct ncref_catalog *catalog, const struct ncref_axis *axis,
                         const struct ncref_join_options *options, struct ncref_var_plans *plans,
                         struct ncref_error *err);
void ncref_var_plans_reset(struct ncref_var_plans *plans);

/* Adds the variable to the result, with its attributes and its values or references. */
int ncref_var_plan_define(struct ncref_var_plan *plan, struct ncref_dataset *result,
                          struct ncref_error *err);

/* compare.c: finds obstacles unless all duplicates are equal, or are coordinates within the
 * tolerance. Sets the plans' digests and `must_follow`, and who supplies such a coordinate. */
int ncref_var_plans_compare(struct ncref_var_plans *plans, const struct ncref_axis *axis,
                            double tolerance, struct ncref_error *err);
/* gather.c: reads the values of the plans without an arrangement, and settles their types. */
int ncref_var_plans_gather(struct ncref_var_plans *plans, struct ncref_error *err);

#endif

/* How far apart two inputs' values of a variable are, where they are not the very same. */
#ifndef NCREF_JOIN_VARIABLES_DIFFERENCES_H
#define NCREF_JOIN_VARIABLES_DIFFERENCES_H

#include "join/inputs/values.h"

/* The largest difference that rounding does not explain. */
struct ncref_difference {
    /* As a fraction of the step there. 0 if there is none, and infinite if no tolerance covers it.
     */
    double share;
    char text[256]; /* its place and size, for a message; may be empty */
};

/* Only coordinates and other variables that describe the data may differ at all, and texts
 * in their padding. Both ranges are
 * held in memory, in `units`. */
int ncref_difference_measure(const struct ncref_step_range *a, const struct ncref_step_range *b,
                             const char *units, struct ncref_difference *difference,
                             struct ncref_error *err);

#endif

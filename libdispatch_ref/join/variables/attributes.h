/* The attributes of a variable of the result. It has the first input's, so those that give the
 * values different meanings stop the join, and the others that differ are reported. */
#ifndef NCREF_JOIN_VARIABLES_ATTRIBUTES_H
#define NCREF_JOIN_VARIABLES_ATTRIBUTES_H

#include "join/variables/conversion.h"

/* Fails if any variable's inputs differ in meaning. The message has the --attr options that would
 * settle all such differences. */
int ncref_attributes_check(const struct ncref_catalog *catalog, struct ncref_error *err);

/* Adds those that differ to `differing`, as VAR:NAME. Fails if unpacking would make one false. */
int ncref_attributes_review(const struct ncref_joined_var *joined,
                            const struct ncref_conversion *conversion, struct ncref_map *differing,
                            struct ncref_error *err);

/* Puts those that still hold after the conversion, and a _FillValue if one is needed. */
int ncref_attributes_define(const struct ncref_joined_var *joined,
                            const struct ncref_conversion *conversion, struct ncref_attrs *attrs,
                            struct ncref_error *err);

#endif

/* Whether two inputs' units and calendars can be brought together. */
#ifndef NCREF_JOIN_ATTRS_UNITS_H
#define NCREF_JOIN_ATTRS_UNITS_H

#include "join/inputs/values.h"

/* Fails unless the numbers of `from` can move to `units`, which come from `other`, and their
 * calendars agree on their dates. The message has the --attr option that would settle it, if any.
 */
int ncref_input_var_check_units(const struct ncref_input_var *from,
                                const struct ncref_input_var *other, const char *units,
                                struct ncref_error *err);

#endif

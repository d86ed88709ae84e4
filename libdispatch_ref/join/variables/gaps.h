/* The value that stands in a variable's gaps. Only a _FillValue is masked by every reader, so a
 * variable with gaps gets one, and none of its real values may be that. */
#ifndef NCREF_JOIN_VARIABLES_GAPS_H
#define NCREF_JOIN_VARIABLES_GAPS_H

#include "join/variables/conversion.h"
#include "join/variables/ranges.h"

/* Sets the conversion's `has_missing` and `fill`, for which it may have to read the variable. One
 * that holds every value of its type is unpacked instead. */
int ncref_gaps_mark(const struct ncref_joined_var *joined, const struct ncref_var_ranges *ranges,
                    bool allows_gaps, struct ncref_conversion *conversion, struct ncref_error *err);

/* Finds a stored value that means "missing" in the variable already, if there is one. */
bool ncref_var_find_marker(const struct ncref_var *var, const struct ncref_packing *packing,
                           union ncref_value *marker);

#endif

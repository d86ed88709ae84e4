/* Tells what --overlap left out, since those steps are in the files and not in the result. */
#ifndef NCREF_JOIN_VARIABLES_LEFT_OUT_H
#define NCREF_JOIN_VARIABLES_LEFT_OUT_H

#include "join/variables/variables.h"

/* Does nothing without --overlap. If it `is_quiet`, it tells only of losses. */
int ncref_left_out_report(const struct ncref_var_plans *plans, const struct ncref_axis *axis,
                          const struct ncref_join_options *options, bool is_quiet,
                          struct ncref_error *err);

#endif

/* Mends or leaves out the attributes that --slice, --vars and --drop make false. */
#ifndef NCREF_WRITE_PLAN_ATTRIBUTES_H
#define NCREF_WRITE_PLAN_ATTRIBUTES_H

#include "write/plan/plan.h"

/* Changes the output's documents. `is_chosen` has a flag for each of the source's variables. */
int ncref_mend_attributes(const struct ncref_copy_plan *plan, const bool *is_chosen,
                          struct ncref_error *err);

#endif

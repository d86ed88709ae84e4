/* What an earlier run of the same copy left in the target. */
#ifndef NCREF_COPY_TARGET_RESUME_H
#define NCREF_COPY_TARGET_RESUME_H

#include "copy/plan/plan.h"

/* Marks the objects that are done, and deletes what may be partial. */
int ncref_resume_find(struct ncref_copy_plan *plan, const char *target, struct ncref_error *err);

#endif

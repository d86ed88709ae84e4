/* What an earlier run of the same copy left in the destination. */
#ifndef NCREF_COPY_DESTINATION_RESUME_H
#define NCREF_COPY_DESTINATION_RESUME_H

#include "copy/plan/plan.h"

/* Marks the objects that are done, and deletes what may be partial. */
int ncref_resume_find(struct ncref_copy_plan *plan, const char *destination,
                      const struct ncref_item *marker, struct ncref_error *err);

/* Aborts a bucket's unfinished uploads of the chunks of `nodes`, which are as in a marker. A copy
 * is right without this, so it only warns, and only if an earlier one `was_stopped`. */
void ncref_resume_abort_uploads(const char *destination, const struct ncref_item *nodes,
                                bool was_stopped);

#endif

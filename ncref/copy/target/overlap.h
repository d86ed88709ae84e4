/* Whether writing the target would touch what the source reads. Both fail if it would. */
#ifndef NCREF_COPY_TARGET_OVERLAP_H
#define NCREF_COPY_TARGET_OVERLAP_H

#include "refs/store.h"

/* The source itself, and the target, must not lie one inside the other. */
int ncref_overlap_check_source(const struct ncref_store *source, const char *target,
                               struct ncref_error *err);

/* No array of the source, copied or not, may have data inside the target. */
int ncref_overlap_check_data(const struct ncref_store *source, const char *target,
                             struct ncref_error *err);

#endif

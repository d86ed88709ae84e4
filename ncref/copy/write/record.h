/* Records in the metadata which objects each array has, so that readers notice a lost one. */
#ifndef NCREF_COPY_WRITE_RECORD_H
#define NCREF_COPY_WRITE_RECORD_H

#include "copy/plan/plan.h"

/* Collective: each rank learns which objects the others know to be done. */
void ncref_record_share(const struct ncref_copy_plan *plan);

/* Adds the attributes of refs/zarr/written.h to the plan's documents. */
int ncref_record_add(struct ncref_copy_plan *plan, struct ncref_error *err);

#endif

/* Writes the destination's metadata, once all its chunks are there: the arrays', then the groups'
 * from the deepest up, and the root's last, with the consolidated form. */
#ifndef NCREF_COPY_WRITE_PUBLISH_H
#define NCREF_COPY_WRITE_PUBLISH_H

#include "copy/plan/plan.h"

int ncref_copy_publish(const struct ncref_copy_plan *plan, const char *destination,
                       struct ncref_error *err);

#endif

/* The result's fingerprints: those of the inputs, with all that the join itself took from their
 * targets. A Zarr store brings none, so its arrays get theirs here. */
#ifndef NCREF_JOIN_PROVENANCE_FINGERPRINTS_H
#define NCREF_JOIN_PROVENANCE_FINGERPRINTS_H

#include "join/variables/variables.h"

/* Fills an empty map of targets from the inputs' fingerprints. Fails if two inputs saw different
 * versions of one file, since the result has one line for it. */
int ncref_fingerprints_collect(const struct ncref_join_inputs *inputs, struct ncref_map *targets,
                               struct ncref_error *err);
/* Fetches what the plans add to those, and gives the result its lines. */
int ncref_fingerprints_finish(const struct ncref_var_plans *plans, struct ncref_map *targets,
                              struct ncref_dataset *result, struct ncref_error *err);
void ncref_fingerprints_reset(struct ncref_map *targets);

#endif

/* What an append must know of the files that lost steps to others: how far they reach, so that it
 * can scan them again when the winner changes. A file with no steps left is "hidden". It is no
 * target of the set. docs/reference/sets.md describes the stored form. */
#ifndef NCREF_JOIN_PROVENANCE_OVERLAPS_H
#define NCREF_JOIN_PROVENANCE_OVERLAPS_H

#include "join/provenance/steps.h"

/* Comes once the result has its steps and fingerprints, and takes hidden files out of both. */
int ncref_overlaps_record(const struct ncref_axis *axis, const struct ncref_var_plans *plans,
                          enum ncref_overlap overlap, struct ncref_dataset *result,
                          struct ncref_error *err);

/* Visits, for each file that may have lost steps, a run of the input's steps that encloses them. */
int ncref_overlaps_each_span(const struct ncref_join_input *input, const char *dim_name,
                             ncref_file_steps_visitor *visit, void *context,
                             struct ncref_error *err);

/* The hidden files' fingerprints, as the members of an object, and the one for a location. Each is
 * null if there is none. */
const struct ncref_item *ncref_overlaps_hidden(const struct ncref_dataset *set);
const char *ncref_overlaps_hidden_line(const struct ncref_dataset *set, const char *location);

/* A file is "due" if another has come, changed or gone at its steps since it was scanned. */
bool ncref_overlaps_is_due(const struct ncref_dataset *set, const char *id);
int ncref_overlaps_set_due(struct ncref_dataset *result, const char *id, struct ncref_error *err);

#endif

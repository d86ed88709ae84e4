/* What an append must know of the fixed variables, of which a set has only one file's copy.
 * docs/reference/sets.md describes the stored form. */
#ifndef NCREF_JOIN_PROVENANCE_FIXED_H
#define NCREF_JOIN_PROVENANCE_FIXED_H

#include "join/provenance/ids.h"
#include "join/variables/variables.h"

/* In place of an id: the file that had it no longer does, and the others have not been asked. */
#define NCREF_ORIGIN_LOST "?"

/* The id of a file or store that has a fixed variable of an input. Empty if none is known. */
struct ncref_file_id ncref_fixed_origin(const struct ncref_input_var *from);

/* Gives the result the digests and the origins of its fixed variables. */
int ncref_fixed_record(const struct ncref_var_plans *plans, struct ncref_dataset *result,
                       struct ncref_error *err);

#endif

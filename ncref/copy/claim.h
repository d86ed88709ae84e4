/* Making the target this copy's own: refusing it, clearing it, or finding what an earlier run did.
 *
 * From before the first chunk until after the root's metadata, the target holds a marker with the
 * survey's digests. Old objects are gone before it gets them, and objects appear whole, so all that
 * lie beside a matching marker belong to this copy. */
#ifndef NCREF_COPY_CLAIM_H
#define NCREF_COPY_CLAIM_H

#include "copy/survey.h"

#define NCREF_COPY_MARKER ".ncref-copy"

/* For one rank. If it resumes, it sets the arrays' `done`. */
int ncref_claim_target(struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                       const char *target, bool overwrite, struct ncref_error *err);

/* Collective: tells the other ranks what is done. */
int ncref_claim_share(struct ncref_copy_plan *plan, struct ncref_error *err);

/* Removes the marker. */
int ncref_claim_release(const char *target, struct ncref_error *err);

#endif

/* Making the target this copy's own: refusing it, clearing it, or finding what an earlier run did.
 */
#ifndef NCREF_COPY_TARGET_CLAIM_H
#define NCREF_COPY_TARGET_CLAIM_H

#include "copy/target/survey.h"

/* For one rank. If it resumes, it sets the arrays' `done`. */
int ncref_claim_target(struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                       const char *target, bool overwrite, struct ncref_error *err);

/* For the other ranks: fails unless this one finds the marker that the first wrote, and has made
 * the same plan. */
int ncref_claim_join(const struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                     const char *target, struct ncref_error *err);

/* Fails if another copy has taken the target meanwhile, and then makes that one fail too: each may
 * have replaced chunks of the other. */
int ncref_claim_confirm(const struct ncref_survey *survey, const char *target,
                        struct ncref_error *err);

/* Removes the marker. */
int ncref_claim_release(const char *target, struct ncref_error *err);

#endif

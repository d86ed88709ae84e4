/* What a copy is made of, so that a resumed one can tell whether it is still the same copy. */
#ifndef NCREF_COPY_TARGET_SURVEY_H
#define NCREF_COPY_TARGET_SURVEY_H

#include "copy/plan/plan.h"

struct ncref_digest {
    char hex[65]; /* SHA-256 */
};

struct ncref_survey {
    /* Of the source's location and metadata, the references that are copied, and the size and
     * version of each file or object that these lie in. */
    struct ncref_digest source;
    struct ncref_digest plan;
    bool is_source_local;
};

/* Touches only the files and objects that the copy will read. */
int ncref_survey_make(const struct ncref_copy_plan *plan, struct ncref_survey *survey,
                      struct ncref_error *err);

/* The survey's `plan` alone, which takes no request. */
int ncref_survey_plan(const struct ncref_copy_plan *plan, struct ncref_digest *digest,
                      struct ncref_error *err);

#endif

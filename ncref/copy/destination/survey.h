/* What a copy is made of, so that it can tell whether its source has changed: at its end, and when
 * it is resumed. */
#ifndef NCREF_COPY_DESTINATION_SURVEY_H
#define NCREF_COPY_DESTINATION_SURVEY_H

#include "copy/destination/trial.h"

struct ncref_sha256 {
    char hex[65];
};

/* The caller sets the first member. */
struct ncref_survey {
    /* A trial may follow, so local objects are opened and not only listed. */
    bool is_thorough;

    /* Of the source's location and metadata, the references that are copied, and the size and
     * version of each file or object that these lie in. */
    struct ncref_sha256 source;
    struct ncref_sha256 plan;
    bool is_source_local;
};

/* Touches only the files and objects that the copy will read, and fails for one that is missing,
 * empty or too short. A thorough survey adds to `trial` the chunks whose reading would show any
 * other fault that can be known early. */
int ncref_survey_make(const struct ncref_copy_plan *plan, struct ncref_survey *survey,
                      struct ncref_trial *trial, struct ncref_error *err);

/* Surveys the source again. *has_changed tells that failure from one to look. */
int ncref_survey_check(const struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                       bool *has_changed, struct ncref_error *err);

/* The survey's `plan` alone, which takes no request. */
int ncref_survey_plan(const struct ncref_copy_plan *plan, struct ncref_sha256 *digest,
                      struct ncref_error *err);

#endif

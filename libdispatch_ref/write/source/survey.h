/* Digests of what a copy is made of, by which it tells whether its source has changed: at its end,
 * and when it is resumed. */
#ifndef NCREF_WRITE_SOURCE_SURVEY_H
#define NCREF_WRITE_SOURCE_SURVEY_H

#include "write/destination/marker.h"
#include "write/source/trial.h"

/* Of the arrays' documents and slices. */
int ncref_survey_plan(const struct ncref_copy_plan *plan, struct ncref_sha256 *digest,
                      struct ncref_error *err);

/* The caller zeroes it and fills the first part. */
struct ncref_survey {
    bool opens_files; /* a local store's are opened and not only listed, to see that they can be */
    /* Optional. Gets a chunk of each target that has yet to be compared with its fingerprint. */
    struct ncref_trial *trial;

    /* Of the source's location and layouts, the references that are copied, and the size and
     * version of each file or object that these lie in. */
    struct ncref_sha256 digest;
    bool is_local;
};

/* Touches only the files and objects that the copy will read, and fails for one that is missing,
 * empty or too short. */
int ncref_survey_source(const struct ncref_copy_plan *plan, struct ncref_survey *survey,
                        struct ncref_error *err);

#endif

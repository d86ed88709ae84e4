/* What ecCodes has said in this process. A question takes it about a millisecond, and the files of
 * an archive raise the same ones. */
#ifndef NCREF_SOURCES_GRIB_ANSWERS_H
#define NCREF_SOURCES_GRIB_ANSWERS_H

#include "base/buf.h"
#include "plugins/grib/field.h"
#include "plugins/modules/grib.h"

/* Appends the answer, which has no pointers in it, to an empty buffer. */
typedef int ncref_grib_asker(const struct ncref_grib_field *field, struct ncref_buf *answer,
                             struct ncref_error *err);

/* Gives a copy from malloc of the answer to `question`, and asks only if it is not known. The
 * question must have every byte of the field that bears on its answer. */
int ncref_grib_answer(const struct ncref_buf *question, ncref_grib_asker *ask,
                      const struct ncref_grib_field *field, void **answer, struct ncref_error *err);

/* For an asker: has ecCodes put the keys of the field's header into `values`. */
int ncref_grib_ask_header(const struct ncref_grib_field *field, const struct ncref_grib_key *keys,
                          size_t count, void *values, struct ncref_error *err);
/* ecCodes reads nothing of a section in edition 2 whose template it lacks, nor of those after it.
 */
int ncref_grib_fail_template(const struct ncref_grib_field *field, int section,
                             struct ncref_error *err);

#endif

/* An archive of GRIB files. Their fields go back into one inventory, so the archive shows what one
 * file with all those fields would, however they are spread over the files. */
#ifndef NCREF_JOIN_GRIB_ARCHIVE_H
#define NCREF_JOIN_GRIB_ARCHIVE_H

#include "join/inputs/options.h"

enum ncref_grib_join { NCREF_NO_GRIB_JOIN, NCREF_GRIB_BY_RUN, NCREF_GRIB_BY_VALID_TIME };

/* Tells whether the sources are GRIB files, which join field by field. `others` gets the values of
 * --join that this leaves to do. */
enum ncref_grib_join ncref_grib_archive_plan(const struct ncref_join_source *sources, size_t count,
                                             const char *along, struct ncref_buf *others);
/* Applies --overlap and --drop. The caller frees the result also after a failure. */
int ncref_grib_archive_merge(const struct ncref_join_source *sources, size_t count,
                             const struct ncref_join_options *options, enum ncref_grib_join plan,
                             const char *location, struct ncref_dataset **merged,
                             struct ncref_error *err);

#endif

/* Joining data sets into one: along dimensions, as an ensemble, or by merging their variables.
 * docs/reference/joining.md has the rules. Joins that share no source may run in different threads.
 */
#ifndef NCREF_JOIN_JOIN_H
#define NCREF_JOIN_JOIN_H

#include "join/inputs/options.h"

/* Makes a data set at `location`, with absolute targets and the sources' fingerprints. It needs
 * none of the sources afterwards. A single source is rewritten with its small coordinates inlined,
 * which a scanned file does not need. Labels that do not suit the sources are NCREF_EUSAGE. What a
 * user should know goes to the observer. */
int ncref_join(const struct ncref_join_source *sources, size_t count,
               const struct ncref_join_options *options, const char *location,
               struct ncref_dataset **joined, struct ncref_error *err);

#endif

/* Several sources, opened as the one data set that a scan would make of them. */
#ifndef NCREF_OPEN_JOINED_H
#define NCREF_OPEN_JOINED_H

#include "join/inputs/options.h"
#include "open/patterns.h"
#include "sources/source.h"

/* Scans the sources that are plain files, and gives a data set that lies at `location`. One source
 * that the options leave as it is keeps its own location. */
int ncref_open_joined(const struct ncref_locations *sources, const struct ncref_join_options *join,
                      const struct ncref_open_options *options, const char *location,
                      struct ncref_dataset **dataset, struct ncref_error *err);

#endif

/* A link is a small netCDF-4 file that stands for other sources. Its *contents* are JSON:
 * {"sources": [NAME or {"file": NAME}, ...], "options": [[NAME, VALUE], ...]}, with the options for
 * joining. */
#ifndef NCREF_OPEN_LINK_LINK_H
#define NCREF_OPEN_LINK_LINK_H

#include "base/observer.h"
#include "sources/source.h"

/* Opens what a link at `location` with these contents stands for. */
int ncref_link_follow(const char *location, const struct ncref_item *contents,
                      const struct ncref_open_options *options,
                      const struct ncref_observer *observer, struct ncref_dataset **dataset,
                      struct ncref_error *err);

#endif

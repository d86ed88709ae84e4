/* Opening many sources at once, as a scan or a copy does. */
#ifndef NCREF_OPEN_MANY_H
#define NCREF_OPEN_MANY_H

#include "base/observer.h"
#include "sources/source.h"

/* Opens locations[i] wherever datasets[i] is still null, and scans those that are plain files, so
 * the options must have `scan`. Sources do not depend on one another, so each of several processes
 * may open a run of them. The observer gets each distinct note once. The caller frees the data sets
 * also after a failure. */
int ncref_open_many(char *const *locations, size_t count, const struct ncref_open_options *options,
                    const struct ncref_observer *observer, struct ncref_dataset **datasets,
                    struct ncref_error *err);

#endif

/* Opening many sources at once, as a scan or a copy does. */
#ifndef NCREF_OPEN_MANY_H
#define NCREF_OPEN_MANY_H

#include "base/observer.h"
#include "open/scan_cache.h"
#include "sources/source.h"

/* Opens locations[i] wherever datasets[i] is still null, and scans those that are plain files, so
 * the options must have `scan`. Sources do not depend on one another, so each of several processes
 * may open a run of them. The observer gets each distinct note once. The caller frees the data sets
 * also after a failure. */
int ncref_open_many(char *const *locations, size_t count, const struct ncref_open_options *options,
                    const struct ncref_observer *observer, struct ncref_dataset **datasets,
                    struct ncref_error *err);

/* The same for the sources of a cache, which has some of the scans and gets the others. Processes
 * that come at the same time divide those among them. `notes`, unless null, gets a line for each
 * note too. */
int ncref_open_many_cached(const struct ncref_scan_cache *cache,
                           const struct ncref_open_options *options,
                           const struct ncref_observer *observer, struct ncref_dataset **datasets,
                           struct ncref_buf *notes, struct ncref_error *err);

#endif

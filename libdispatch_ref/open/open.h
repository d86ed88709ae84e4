/* A name, as a user typed it, becomes a data set. nc_open and every verb come this way. */
#ifndef NCREF_OPEN_OPEN_H
#define NCREF_OPEN_OPEN_H

#include "sources/source.h"

/* Reads the metadata at a path or URL, or joins what a pattern matches. The message of a failure
 * names the location. */
int ncref_open(const char *name, const struct ncref_open_options *options,
               struct ncref_dataset **dataset, struct ncref_error *err);

/* The same for a caller that has someone else to ask. Where no source recognises the name, this
 * succeeds, leaves *dataset null and says why in `err`. So it does for a URL that cannot be
 * fetched, unless that is in a bucket or its ending promises one of the forms. */
int ncref_open_if_recognised(const char *name, const struct ncref_open_options *options,
                             struct ncref_dataset **dataset, struct ncref_error *err);

/* The same, where `name` has already become a location (io/location.h, open/revision.h). */
int ncref_open_location(const char *location, const char *name,
                        const struct ncref_open_options *options, struct ncref_dataset **dataset,
                        struct ncref_error *err);

/* Logs each line of a scan's notes, after `location` unless that is null. A program has no
 * observer, and would otherwise copy the data without knowing what is left out. */
void ncref_log_notes(const char *location, const struct ncref_buf *notes);

#endif

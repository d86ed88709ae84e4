/* Several sources, opened as the one data set that a scan would make of them. */
#ifndef NCREF_OPEN_JOINED_H
#define NCREF_OPEN_JOINED_H

#include "join/inputs/options.h"
#include "open/patterns.h"
#include "sources/source.h"

/* Opens one source or more, scans those that are plain files, and joins them. The disk cache spares
 * it the work that was done before. `location` is where the result lies, if it is a join. One
 * source with no option for joining is only opened. */
int ncref_open_joined(const struct ncref_locations *sources, const struct ncref_join_options *join,
                      const struct ncref_open_options *options, const char *location,
                      struct ncref_dataset **dataset, struct ncref_error *err);

/* Joins the matches of a name with wildcards, however many, with no option for joining.
 * Succeeds and leaves *dataset null if the name is no pattern. Only a pattern without matches is
 * NCREF_EMISSING. */
int ncref_open_pattern(const char *name, const struct ncref_open_options *options,
                       const struct ncref_observer *observer, struct ncref_dataset **dataset,
                       struct ncref_error *err);

/* Joins sources that are open: datasets[i] is that of sources->items[i]. A single file needs no
 * join, and is moved to *joined. With `append`, the sources are added to that set. */
struct ncref_append;
int ncref_join_opened(const struct ncref_locations *sources, struct ncref_dataset **datasets,
                      const struct ncref_join_options *join, struct ncref_append *append,
                      const char *location, struct ncref_dataset **joined, struct ncref_error *err);

/* Prints a line for each name in a --drop list that none of the opened sources has. */
int ncref_check_drop(struct ncref_dataset *const *datasets, size_t count, const char *list,
                     struct ncref_error *err);

#endif

/* Bringing a published set up to date. The caller begins, selects, scans what was selected, joins,
 * writes the set with ncref_set_write (which swaps it in whole), and ends. */
#ifndef NCREF_JOIN_APPEND_APPEND_H
#define NCREF_JOIN_APPEND_APPEND_H

#include "join/join.h"
#include "sources/source.h"
#include "write/set/set.h"

struct ncref_append;

/* Locks the set at the absolute `path` against other appends and opens it. It need not exist yet.
 * All arguments are borrowed until the end, which must come also after a failure. */
int ncref_append_begin(const char *path, ncref_opener *open_set,
                       const struct ncref_join_options *options,
                       struct ncref_set_options *set_options, struct ncref_append **append,
                       struct ncref_error *err);

/* Sets is_wanted[i] for each location that is new to the set or has changed since it was scanned.
 */
int ncref_append_select(struct ncref_append *append, const char *const *locations, size_t count,
                        bool *is_wanted, struct ncref_error *err);

/* ncref_join of the set and the wanted sources. It comes once. Without sources, and unless --attr
 * changes the set, it leaves *joined null: the set is up to date. Where the set has relative
 * targets, it turns `relative` on in the options for writing it. */
int ncref_append_join(struct ncref_append *append, const struct ncref_join_source *sources,
                      size_t count, struct ncref_dataset **joined, struct ncref_error *err);

/* Unlocks. Accepts null. */
void ncref_append_end(struct ncref_append *append);

#endif

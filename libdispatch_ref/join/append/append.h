/* Bringing a published set up to date. The caller begins, selects, scans what was selected, joins,
 * writes the set with ncref_set_write (which swaps it in whole), and ends. */
#ifndef NCREF_JOIN_APPEND_APPEND_H
#define NCREF_JOIN_APPEND_APPEND_H

#include "join/join.h"
#include "sources/source.h"
#include "write/set/set.h"

struct ncref_append;

/* All of it is borrowed until the append ends. */
struct ncref_append_options {
    const char *path; /* of the set, from open/output.h */
    bool prunes;
    const struct ncref_join_options *join;
    struct ncref_set_options *set;
    const struct ncref_open_options *open; /* for files that have to be scanned again */
    /* ncref_open and ncref_open_many, which lie in a higher layer. */
    ncref_opener *open_set;
    int (*open_many)(char *const *locations, size_t count, const struct ncref_open_options *options,
                     const struct ncref_observer *observer, struct ncref_dataset **datasets,
                     struct ncref_error *err);
};

/* Locks the set against other appends and opens it. It need not exist yet. The end must come also
 * after a failure. */
int ncref_append_begin(const struct ncref_append_options *how, struct ncref_append **append,
                       struct ncref_error *err);

/* Null if there is none yet. The options may still change, until the files are selected. */
const struct ncref_dataset *ncref_append_set(const struct ncref_append *append);

/* Sets is_wanted[i] for each location that is new to the set or has changed since it was scanned.
 */
int ncref_append_select(struct ncref_append *append, const char *const *locations, size_t count,
                        bool *is_wanted, struct ncref_error *err);

/* ncref_join of the set and the wanted sources. It comes once. Without sources, and unless --attr
 * or --prune changes the set, it leaves *joined null: the set is up to date. Where the set has
 * relative targets, it turns `relative` on in the options for writing it. */
int ncref_append_join(struct ncref_append *append, const struct ncref_join_source *sources,
                      size_t count, struct ncref_dataset **joined, struct ncref_error *err);

/* Unlocks. Accepts null. */
void ncref_append_end(struct ncref_append *append);

#endif

/* The options that a set remembers, so that an append needs only the sources. They are pairs of a
 * name and a value, as in a link. docs/reference/sets.md describes the stored form. */
#ifndef NCREF_SCAN_RECALL_H
#define NCREF_SCAN_RECALL_H

#include "cli/verb.h"
#include "write/set/set.h"

/* The pairs for a set that had `earlier` ones, which may be null, and is now written with `args`.
 * `remap` is their --remap. The caller frees the pairs. Null without memory. */
struct ncref_item *ncref_scan_options_merge(const struct ncref_item *earlier,
                                            const struct ncref_args *args,
                                            const struct ncref_remap *remap);

/* Collective. Gives every rank the pairs that rank 0 has. */
int ncref_scan_options_share(struct ncref_item **pairs, struct ncref_error *err);

#endif

/* Consolidated metadata that no longer says what the arrays' own documents say. */
#ifndef NCREF_SOURCES_ZARR_STALE_H
#define NCREF_SOURCES_ZARR_STALE_H

#include "io/io.h"
#include "sources/zarr/store.h"

/* Fails if an array that was opened from consolidated metadata would give wrong values by it.
 * `replies` brought its own documents. That it has grown since does no such harm. */
int ncref_stale_check_replies(const struct ncref_node *node, const struct ncref_request *replies,
                              size_t count, struct ncref_error *err);

/* For an array that only the consolidated metadata has. */
int ncref_fail_as_lost(const struct ncref_node *node, struct ncref_error *err);

/* Compares a store that was read from its own documents with its consolidated metadata, and fills
 * its `stale` and `lost`. An array that has lost attributes that give its values their meaning
 * becomes unreadable. */
int ncref_stale_survey(struct ncref_store *own, const struct ncref_store *consolidated,
                       struct ncref_error *err);

#endif

/* Whether a folder is still what its open saw. These are the checks of model/version.h for Zarr
 * stores and Parquet sets. */
#ifndef NCREF_SOURCES_ZARR_VERSION_H
#define NCREF_SOURCES_ZARR_VERSION_H

#include "sources/zarr/store.h"

extern const struct ncref_version_ops ncref_zarr_version_ops;

/* While a store is being opened: after each of an array's own documents, and at the end. */
void ncref_version_note_document(struct ncref_node *node, size_t place,
                                 const struct ncref_request *reply);
int ncref_version_end(struct ncref_store *store, struct ncref_error *err);

/* Fails unless a remote store's first document is still as the open saw it. It blocks. */
int ncref_version_check_root(const struct ncref_store *store, struct ncref_error *err);

/* stale.c */

/* Fails if an array that was opened from consolidated metadata would give wrong values by it.
 * `replies` brought its own documents. A longer array passes only if it `may_have_grown`. */
int ncref_stale_check_replies(const struct ncref_node *node, const struct ncref_request *replies,
                              size_t count, bool may_have_grown, struct ncref_error *err);

/* Compares a store that was read from its own documents with its consolidated metadata, and fills
 * its `stale` and `lost`. An array that has lost attributes that give its values their meaning
 * becomes unreadable. */
int ncref_stale_survey(struct ncref_store *own, const struct ncref_store *consolidated,
                       struct ncref_error *err);

#endif

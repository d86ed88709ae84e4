/* Recognising and opening a folder: a Zarr store or a Parquet reference store. */
#ifndef NCREF_SOURCES_ZARR_FOLDER_H
#define NCREF_SOURCES_ZARR_FOLDER_H

#include "io/io.h"
#include "sources/zarr/store.h"

/* The most that one metadata document may hold. */
#define NCREF_MAX_DOCUMENT_BYTES NCREF_GIB

/* `folder` does not end in '/'. NC_ENOTNC if it holds something else, or as ncref_probe_failure
 * says. The message names the location. */
int ncref_folder_open(const char *folder, bool is_probe, struct ncref_store **store,
                      struct ncref_error *err);

/* Consolidated metadata may be stale, and lack what was added since. If that is where a store's
 * arrays came from, this puts in its place a store that is read from their own documents. */
int ncref_folder_read_own_documents(struct ncref_store **store, struct ncref_error *err);

/* For a request's `accepts`. Some servers answer a missing key with a page and status 200. */
bool ncref_starts_like_document(const uint8_t *start, size_t size);
/* Whether a failed request may only mean that a remote document is not there. A bucket that may not
 * be listed denies every key that it lacks, and Earthdata has only a 404 that proves nothing. */
bool ncref_may_lack_document(const struct ncref_request *reply);

#endif

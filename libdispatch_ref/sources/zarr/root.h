/* The documents that can stand at the root of a Zarr store or of a Parquet reference store. All are
 * asked for at once, so that a consolidated store opens in one round trip. */
#ifndef NCREF_SOURCES_ZARR_ROOT_H
#define NCREF_SOURCES_ZARR_ROOT_H

#include "sources/zarr/store.h"

/* The most that one metadata document may hold. */
#define NCREF_MAX_DOCUMENT_BYTES NCREF_GIB

/* In order of precedence. */
enum ncref_root_key { NCREF_ZARR_JSON, NCREF_ZMETADATA, NCREF_ZGROUP, NCREF_ZARRAY, NCREF_NO_ROOT };

/* Starts zeroed. */
struct ncref_root {
    const struct ncref_settings *settings;
    char *folder;                 /* without a final slash */
    struct ncref_key_batch batch; /* a request for each key, with its own failure */
    struct ncref_item *documents[NCREF_NO_ROOT];
    enum ncref_root_key first; /* of those that are there */
};

/* `location` is the folder, or one of the documents. Finding none of them is no failure. */
int ncref_root_fetch(struct ncref_root *root, const char *location, bool is_guess,
                     const struct ncref_settings *settings, struct ncref_error *err);
void ncref_root_reset(struct ncref_root *root);

const char *ncref_root_key_name(enum ncref_root_key key);
/* Whether a location ends in the name of one of the documents. */
bool ncref_root_is_document(const char *location);
/* An empty store that knows which version of the root it is read from. */
int ncref_root_new_store(const struct ncref_root *root, const char *form,
                         const struct ncref_index_ops *ops, struct ncref_store **store,
                         struct ncref_error *err);

/* Adds a request for a document, which may be absent, of the group or array at `path`. */
int ncref_ask_for_document(struct ncref_key_batch *batch, const char *folder, const char *path,
                           const char *name, struct ncref_error *err);
/* For a request's `accepts`. Some servers answer a missing key with a page and status 200. */
bool ncref_starts_like_document(const struct ncref_request *request, size_t size);
/* Whether a failed request may only mean that a remote document is not there. A bucket that may not
 * be listed denies every key that it lacks, and Earthdata has only a 404 that proves nothing. */
bool ncref_may_lack_document(const struct ncref_request *reply);

/* Later steps of opening a Zarr store, which source.c runs. */

/* walk.c: adds all documents but the root's .zgroup, .zarray or zarr.json, which the store already
 * has. `consolidated` may be null. It says where else to look, so the store need not be one that
 * can be listed. */
int ncref_zarr_walk(struct ncref_store *store, int zarr_format,
                    const struct ncref_store *consolidated, struct ncref_error *err);

/* nczarr.c: rewrites each .zarray in which NCZarr does not say what its chunks hold. */
int ncref_nczarr_correct(struct ncref_store *store, struct ncref_error *err);

/* written.c: moves the records of what ncref wrote from groups to their arrays, and parses those
 * that still hold. */
int ncref_written_read(struct ncref_store *store, struct ncref_error *err);

#endif

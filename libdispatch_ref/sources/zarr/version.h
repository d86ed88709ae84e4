/* What the open of a folder saw of its documents, for the checks of model/version.h. */
#ifndef NCREF_SOURCES_ZARR_VERSION_H
#define NCREF_SOURCES_ZARR_VERSION_H

#include "model/version.h"
#include "sources/zarr/store.h"

extern const struct ncref_version_ops ncref_zarr_version_ops;

/* What the open saw of an array. */
struct ncref_array_version {
    /* Its .zarray and .zattrs, or its zarr.json. None is there if they were not read. */
    struct ncref_document_version documents[NCREF_ARRAY_DOCUMENTS];
    uint64_t folder_inode;
    struct ncref_item *consolidated; /* its metadata as the root had it, if that is the source */
};

/* What the open saw of the store. */
struct ncref_store_version {
    struct ncref_open_time time;
    const char *root_key; /* of the first document */
    struct ncref_identity root;
    uint64_t folder_inode;
    bool is_consolidated;   /* the arrays' metadata came from that document */
    bool has_own_documents; /* and each array should have a copy of its own */
};

/* While a store is being opened: its first document, each of an array's own, and the end. */
int ncref_version_begin(struct ncref_store *store, const char *root_key,
                        const struct ncref_identity *root, struct ncref_error *err);
int ncref_version_note_document(struct ncref_store *store, struct ncref_node *node, size_t place,
                                const struct ncref_request *reply, struct ncref_error *err);
int ncref_version_end(struct ncref_store *store, struct ncref_error *err);

/* The key of one of an array's documents, for the caller to free. Null without memory. */
char *ncref_array_document_key(const struct ncref_node *node, size_t place);
size_t ncref_array_document_count(const struct ncref_node *node);

/* Checks a finished request for one of an array's objects as far as that takes no round trip. On
 * disk that is the whole check. */
int ncref_version_check_object(const struct ncref_store *store, const struct ncref_node *node,
                               const struct ncref_request *request, struct ncref_error *err);

/* Both steps, blocking, for a caller that has fetched objects by itself. It does nothing on disk,
 * or for a store that is no folder. */
int ncref_version_check_array(const struct ncref_store *store, const struct ncref_node *node,
                              struct ncref_error *err);

/* Fails unless a remote store's first document is still as the open saw it. It blocks. */
int ncref_version_check_root(const struct ncref_store *store, struct ncref_error *err);

#endif

/* Whether the objects of a folder store belong to the version that was opened.
 *
 * A Zarr store has no version number. But an object has a time, and so had the open. Where those
 * times leave a doubt, the documents that the open read must still be in place. */
#ifndef NCREF_REFS_VERSION_H
#define NCREF_REFS_VERSION_H

#include "refs/batch.h"
#include "refs/store.h"

enum ncref_medium {
    NCREF_ON_DISK,
    NCREF_IN_BUCKET, /* an object's time is that of its upload, so it proves its age */
    NCREF_ON_WEB,    /* a folder can be moved into place with its old times */
};

/* When something was opened, by the clock that dates its objects. */
struct ncref_open_time {
    enum ncref_medium medium;
    int64_t opened_ns; /* or 0 */
    int64_t newest_ns; /* of the documents read, and of objects that proved to belong to them */
};

enum ncref_age { NCREF_OLDER_THAN_OPEN, NCREF_AGE_UNKNOWN, NCREF_NEWER_THAN_OPEN };

struct ncref_open_time ncref_open_time_of(const char *location, const struct ncref_identity *first);
enum ncref_age ncref_object_age(const struct ncref_open_time *open,
                                const struct ncref_identity *object);
/* Fails for an object that is newer than the open. */
int ncref_object_check_age(const struct ncref_open_time *open, const char *location,
                           const struct ncref_identity *object, struct ncref_error *err);

/* A document as it was read. */
struct ncref_document_version {
    bool is_there;
    bool is_coded; /* see ncref_request */
    struct ncref_identity identity;
    uint32_t checksum; /* CRC-32C */
};

#define NCREF_ARRAY_DOCUMENTS 2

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
/* Whether the open found a .zarray but no .zattrs, as it also does if the array is deleted between
 * the two requests. */
bool ncref_array_lacks_attributes(const struct ncref_node *node);

/* Checks a finished request for one of an array's objects as far as that takes no round trip. On
 * disk that is the whole check. */
int ncref_version_check_object(const struct ncref_store *store, const struct ncref_node *node,
                               const struct ncref_request *request, struct ncref_error *err);

/* The rest of the check elsewhere is to ask for the array's documents again. `known` starts as a
 * copy of the array's version, or zeroed, and keeps what the first such check finds. */
int ncref_recheck_prepare(const struct ncref_store *store, const struct ncref_node *node,
                          const struct ncref_array_version *known, struct ncref_key_batch *batch,
                          struct ncref_error *err);

/* What the replies show. Each error has the code NC_NOERR, or says why such objects are refused. */
struct ncref_recheck {
    struct ncref_error any;    /* the metadata is wrong, or the check could not be made */
    struct ncref_error recent; /* objects that are not proven older than the open */
    struct ncref_error absent;
};
void ncref_recheck_judge(const struct ncref_store *store, const struct ncref_node *node,
                         struct ncref_array_version *known, const struct ncref_key_batch *batch,
                         struct ncref_recheck *found);

/* Both steps, blocking, for a caller that has fetched objects by itself. It does nothing on disk,
 * or for a store that is no folder. */
int ncref_version_check_array(const struct ncref_store *store, const struct ncref_node *node,
                              struct ncref_error *err);

/* Fails unless a remote store's first document is still as the open saw it. It blocks. */
int ncref_version_check_root(const struct ncref_store *store, struct ncref_error *err);

#endif

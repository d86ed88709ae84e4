/* Whether the objects of a folder still belong to the version that was opened.
 *
 * A Zarr store has no version number. But an object has a time, and so had the open. Where those
 * times leave a doubt, the documents that the open read must still be in place. Only the source
 * knows its documents, so the checks go through the chunk index. */
#ifndef NCREF_MODEL_VERSION_H
#define NCREF_MODEL_VERSION_H

#include "model/batch.h"
#include "model/index.h"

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
/* Takes account of a further document that the open has read. */
void ncref_open_time_note(struct ncref_open_time *open, const struct ncref_identity *document);
enum ncref_age ncref_object_age(const struct ncref_open_time *open,
                                const struct ncref_identity *object);
/* Fails for an object that is newer than the open. */
int ncref_object_check_age(const struct ncref_open_time *open, const char *location,
                           const struct ncref_identity *object, struct ncref_error *err);
/* The error for a store that changed while it was open. `what` happened to `location`. */
int ncref_fail_as_changed(const char *location, const char *what, struct ncref_error *err);

/* A document as it was read. */
struct ncref_document_version {
    bool is_there;
    bool is_coded; /* see ncref_request */
    struct ncref_identity identity;
    uint32_t checksum; /* CRC-32C */
};

#define NCREF_ARRAY_DOCUMENTS 2

/* What is known of an array's version. The caller keeps it from one recheck to the next. */
struct ncref_known_version {
    struct ncref_open_time time;
    /* False if the metadata came from a copy that may be stale, so that even old objects must wait
     * for a recheck. */
    bool has_right_metadata;
    struct ncref_document_version documents[NCREF_ARRAY_DOCUMENTS];
};

/* What a recheck found. Each error has the code NC_NOERR, or says why such objects are refused. */
struct ncref_recheck {
    struct ncref_error any;    /* the metadata is wrong, or the check could not be made */
    struct ncref_error recent; /* objects that are not proven older than the open */
    struct ncref_error absent;
};

/* None of these makes a round trip. */
struct ncref_version_ops {
    /* Checks a finished request for one of the array's objects. On disk that is the whole check. */
    int (*check_object)(const struct ncref_chunk_index *index, const struct ncref_request *reply,
                        struct ncref_error *err);
    /* Elsewhere the rest is a recheck, which asks for the array's documents again. The caller
     * starts from what the open saw, runs the prepared requests, and has their replies judged. */
    void (*start)(const struct ncref_chunk_index *index, struct ncref_known_version *known);
    int (*prepare)(const struct ncref_chunk_index *index, const struct ncref_known_version *known,
                   struct ncref_key_batch *batch, struct ncref_error *err);
    void (*judge)(const struct ncref_chunk_index *index, struct ncref_known_version *known,
                  const struct ncref_key_batch *batch, struct ncref_recheck *found);
};

/* For a caller that fetches objects by itself: the check of each reply, and one blocking recheck
 * after the last. Both pass for an index without `version`. */
int ncref_index_check_object(const struct ncref_chunk_index *index,
                             const struct ncref_request *reply, struct ncref_error *err);
int ncref_index_recheck(const struct ncref_chunk_index *index,
                        const struct ncref_settings *settings, struct ncref_error *err);

#endif

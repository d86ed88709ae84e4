#include "sources/zarr/version.h"

#include "base/crc32c.h"
#include "io/io.h"
#include "sources/zarr/root.h"

#include <stdio.h>
#include <string.h>

#define REPLACED "was replaced or rewritten"
#define GONE "was moved or deleted"

static size_t document_count(const struct ncref_node *node)
{
    return node->array->zarr_format == 2 ? 2 : 1;
}

static const char *document_name(const struct ncref_node *node, size_t place)
{
    return node->array->zarr_format == 3 ? "zarr.json" : place ? ".zattrs" : ".zarray";
}

static struct ncref_document_version version_of(const struct ncref_request *reply)
{
    if (reply->outcome != NCREF_GOT_BYTES)
        return (struct ncref_document_version){0};
    return (struct ncref_document_version){true, reply->is_coded, reply->identity,
                                           ncref_crc32c(0, reply->body.data, reply->body.size)};
}

/* A bucket gives the same bytes the same ETag, however often they are written. */
static bool is_same(const struct ncref_open_time *open, const struct ncref_identity *then,
                    const struct ncref_identity *now)
{
    struct ncref_error unused;
    return ncref_identity_check(then, now, &unused) == NC_NOERR &&
           (open->medium == NCREF_ON_WEB || now->modified_ns == 0 ||
            then->placed_ns == now->placed_ns);
}

/* A server whose back ends disagree on ETags cannot be told from a store that was written again. */
static int fail_replaced(const struct ncref_open_time *open, const char *location,
                         struct ncref_error *err)
{
    const char *on_web = REPLACED " (or the server's back ends disagree: see NCREF.ETAGS)";
    return ncref_fail_as_changed(location, open->medium == NCREF_ON_WEB ? on_web : REPLACED, err);
}

static bool has_documents(const struct ncref_node *node)
{
    return node->version.documents[0].is_there;
}

/* The open found a .zarray but no .zattrs, as it also does if the array is deleted between the two
 * requests. */
static bool lacks_attributes(const struct ncref_node *node)
{
    return node->array->zarr_format == 2 && has_documents(node) &&
           !node->version.documents[1].is_there;
}

/* ---- On disk ---- */

/* Looks at a file in an array's folder, or without `node` in the store's. */
static struct ncref_document_version look_at(const struct ncref_store *store,
                                             const struct ncref_node *node, const char *name)
{
    char path[PATH_MAX];
    struct ncref_document_version now = {0};
    int size =
        snprintf(path, sizeof path, "%s/%s/%s", store->location, node ? node->path : "", name);
    now.is_there = size < PATH_MAX && ncref_local_identify(path, &now.identity);
    return now;
}

static int check_local_documents(const struct ncref_store *store, const struct ncref_node *node,
                                 struct ncref_error *err)
{
    const struct ncref_document_version *then =
        (node ? &node->version : &store->version)->documents;
    for (size_t i = 0; i < (node ? document_count(node) : 1); i++) {
        struct ncref_document_version now =
            look_at(store, node, node ? document_name(node, i) : store->root_key);
        if (now.is_there != then[i].is_there ||
            (now.is_there && !is_same(&store->time, &then[i].identity, &now.identity)))
            return ncref_fail_as_changed(store->location, now.is_there ? REPLACED : GONE, err);
    }
    return NC_NOERR;
}

/* Deleting a file or a folder changes the time of the folder that held it. */
static struct ncref_identity nearest_folder(const char *location)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s", location);
    struct ncref_identity folder = {0};
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (ncref_local_identify(path, &folder))
            break;
    }
    return folder;
}

static int check_local_object(const struct ncref_node *node, const struct ncref_request *reply,
                              struct ncref_error *err)
{
    const struct ncref_store *store = node->store;
    struct ncref_identity dated =
        reply->outcome == NCREF_GOT_ABSENT ? nearest_folder(reply->location) : reply->identity;
    enum ncref_age age = ncref_object_age(&store->time, &dated);
    const struct ncref_node *owner = has_documents(node) ? node : NULL;
    struct ncref_document_version folder = look_at(store, owner, "");
    if (!folder.is_there ||
        folder.identity.inode != (owner ? &owner->version : &store->version)->inode)
        return ncref_fail_as_changed(store->location, folder.is_there ? REPLACED : GONE, err);
    if (age == NCREF_NEWER_THAN_OPEN)
        return ncref_fail_as_changed(reply->location, "is absent, and its folder has changed", err);
    return age == NCREF_AGE_UNKNOWN ? check_local_documents(store, owner, err) : NC_NOERR;
}

static int check_object(const struct ncref_chunk_index *index, const struct ncref_request *reply,
                        struct ncref_error *err)
{
    const struct ncref_node *node = ncref_index_node(index);
    const struct ncref_open_time *time = &node->store->time;
    if (reply->outcome == NCREF_GOT_BYTES)
        NCREF_TRY(ncref_object_check_age(time, reply->location, &reply->identity, err));
    else if (reply->outcome != NCREF_GOT_ABSENT)
        return NC_NOERR;
    return time->medium == NCREF_ON_DISK ? check_local_object(node, reply, err) : NC_NOERR;
}

/* ---- While opening ---- */

void ncref_version_note_document(struct ncref_node *node, size_t place,
                                 const struct ncref_request *reply)
{
    if (!node->array)
        return;
    node->version.documents[place] = version_of(reply);
    ncref_open_time_note(&node->store->time, &reply->identity);
}

/* The folder is looked at first, so the documents that are then found in place prove it theirs. */
static int note_folder(struct ncref_store *store, struct ncref_node *node, struct ncref_error *err)
{
    struct ncref_document_version folder = look_at(store, node, "");
    (node ? &node->version : &store->version)->inode = folder.identity.inode;
    return folder.is_there ? check_local_documents(store, node, err)
                           : ncref_fail_as_changed(store->location, GONE, err);
}

int ncref_version_end(struct ncref_store *store, struct ncref_error *err)
{
    bool is_on_disk = store->time.medium == NCREF_ON_DISK;
    if (is_on_disk)
        ncref_file_clock_pass(store->version.documents->identity.replied_ns);
    for (size_t i = 0; i < store->nodes.count; i++) {
        struct ncref_node *node = ncref_store_node_at(store, i);
        if (is_on_disk && has_documents(node))
            NCREF_TRY(note_folder(store, node, err));
        if (is_on_disk || !store->is_consolidated || !node->array)
            continue;
        node->consolidated = ncref_json_copy(node->metadata);
        if (!node->consolidated)
            return NCREF_FAIL_MEMORY(err);
    }
    return is_on_disk ? note_folder(store, NULL, err) : NC_NOERR;
}

/* ---- Elsewhere ---- */

static size_t documents_to_ask_for(const struct ncref_node *node)
{
    return has_documents(node) || node->consolidated ? document_count(node) : 0;
}

static int ask_for_root(const struct ncref_store *store, struct ncref_key_batch *batch,
                        struct ncref_error *err)
{
    struct ncref_request request = {
        .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_MAY_BE_ABSENT | NCREF_ANY_CODING};
    return ncref_key_batch_add(batch, store->location, store->root_key, &request, err);
}

/* Whether it is enough to ask for the array's documents. Those that are later than the root may be
 * of a version that came just after the open saw the root. */
static bool are_documents_enough(const struct ncref_store *store,
                                 const struct ncref_known_version *known)
{
    for (size_t i = 0; i < NCREF_ARRAY_DOCUMENTS; i++)
        if (known->documents[i].identity.placed_ns > store->version.documents->identity.placed_ns &&
            store->is_consolidated)
            return false;
    return known->documents[0].is_there;
}

/* The array's documents come first, and then the root unless those are enough. */
static int prepare(const struct ncref_chunk_index *index, const struct ncref_known_version *known,
                   struct ncref_key_batch *batch, struct ncref_error *err)
{
    const struct ncref_node *node = ncref_index_node(index);
    const struct ncref_store *store = node->store;
    for (size_t i = 0; i < documents_to_ask_for(node); i++) {
        NCREF_TRY(ncref_ask_for_document(batch, store->location, node->path, document_name(node, i),
                                         err));
        batch->requests[batch->count - 1].accepts = ncref_starts_like_document;
    }
    return are_documents_enough(store, known) ? NC_NOERR : ask_for_root(store, batch, err);
}

static int check_replies(const struct ncref_key_batch *batch, struct ncref_error *err)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct ncref_request *reply = &batch->requests[i];
        if (reply->outcome == NCREF_GOT_CANCELLED)
            return NCREF_FAIL(err, NCREF_EFETCH, "the request was cancelled");
        if (reply->outcome == NCREF_GOT_ERROR && !ncref_may_lack_document(reply)) {
            *err = reply->error;
            ncref_error_prefix(err, "cannot tell whether the store has changed");
            return err->code;
        }
    }
    return NC_NOERR;
}

static int compare_root(const struct ncref_store *store, const struct ncref_request *reply,
                        struct ncref_error *err)
{
    if (reply->outcome != NCREF_GOT_BYTES)
        return ncref_fail_as_changed(reply->location, GONE, err);
    /* The open may have counted the bytes of a document that came compressed. */
    struct ncref_identity now = reply->identity;
    if (now.etag[0] || now.modified_ns != 0)
        now.size = NCREF_SIZE_UNKNOWN;
    return is_same(&store->time, &store->version.documents->identity, &now)
               ? NC_NOERR
               : fail_replaced(&store->time, reply->location, err);
}

static int compare_documents(const struct ncref_open_time *open,
                             const struct ncref_known_version *known,
                             const struct ncref_request *replies, size_t count,
                             struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const struct ncref_document_version *then = &known->documents[i];
        struct ncref_document_version now = version_of(&replies[i]);
        if (now.is_there != then->is_there || now.checksum != then->checksum ||
            (now.is_there && !is_same(open, &then->identity, &now.identity)))
            return now.is_there ? fail_replaced(open, replies[i].location, err)
                                : ncref_fail_as_changed(replies[i].location, GONE, err);
    }
    return NC_NOERR;
}

/* Whether an array that is longer than the open showed it may have grown since then. If it was
 * longer already, a program would take a part of it for the whole. On the web, where a store must
 * not grow while it is open, a time that proves nothing is no excuse. */
static bool may_have_grown(const struct ncref_store *store, const struct ncref_identity *document)
{
    enum ncref_age age = ncref_object_age(&store->time, document);
    return store->is_unclosed || age == NCREF_NEWER_THAN_OPEN ||
           (age == NCREF_AGE_UNKNOWN && store->time.medium == NCREF_IN_BUCKET);
}

/* Judges the array's own documents when they are first fetched. They belong to the version that was
 * opened if the root is unchanged and they are no newer than the open. */
static void judge_first(const struct ncref_store *store, const struct ncref_node *node,
                        struct ncref_known_version *known, const struct ncref_request *replies,
                        struct ncref_recheck *found)
{
    size_t count = documents_to_ask_for(node);
    bool is_root_same = compare_root(store, &replies[count], &found->recent) == NC_NOERR;
    if (count == 0 || replies->outcome != NCREF_GOT_BYTES) {
        if (count > 0 && store->has_own_documents)
            ncref_error_set(
                &found->absent, NCREF_EBROKEN,
                "the store's consolidated metadata lists \"%.200s\", which is not there: "
                "it was deleted, or has not been uploaded",
                node->path);
        return;
    }
    /* A writer that has replaced the root since was still at work during the open. */
    bool allows_growth = !is_root_same || may_have_grown(store, &replies->identity);
    if (ncref_stale_check_replies(node, replies, count, allows_growth, &found->any) != NC_NOERR &&
        !is_root_same)
        found->any = found->recent;
    for (size_t i = 0; i < count && found->recent.code == NC_NOERR; i++)
        if (replies[i].outcome == NCREF_GOT_BYTES)
            ncref_object_check_age(&store->time, replies[i].location, &replies[i].identity,
                                   &found->recent);
    for (size_t i = 0; i < count && !found->any.code && !found->recent.code; i++)
        known->documents[i] = version_of(&replies[i]);
}

static void judge(const struct ncref_chunk_index *index, struct ncref_known_version *known,
                  const struct ncref_key_batch *batch, struct ncref_recheck *found)
{
    const struct ncref_node *node = ncref_index_node(index);
    const struct ncref_store *store = node->store;
    found->any.code = found->recent.code = found->absent.code = NC_NOERR;
    if (check_replies(batch, &found->any) != NC_NOERR)
        return;
    if (!known->documents[0].is_there) {
        judge_first(store, node, known, batch->requests, found);
        return;
    }
    size_t count = documents_to_ask_for(node);
    compare_documents(&store->time, known, batch->requests, count, &found->recent);
    if (found->recent.code == NC_NOERR && batch->count > count)
        compare_root(store, &batch->requests[count], &found->recent);
    if (lacks_attributes(node) && batch->requests->outcome != NCREF_GOT_BYTES)
        found->any = found->recent;
}

int ncref_version_check_root(const struct ncref_store *store, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = ask_for_root(store, &batch, err);
    if (status == NC_NOERR) {
        /* check_replies judges a failure. */
        ncref_io_run(store->settings, batch.requests, batch.count, err);
        status = check_replies(&batch, err);
    }
    if (status == NC_NOERR)
        status = compare_root(store, batch.requests, err);
    ncref_key_batch_reset(&batch);
    return status;
}

static void start(const struct ncref_chunk_index *index, struct ncref_known_version *known)
{
    const struct ncref_node *node = ncref_index_node(index);
    known->time = node->store->time;
    known->has_right_metadata = !node->consolidated && !lacks_attributes(node);
    memcpy(known->documents, node->version.documents, sizeof known->documents);
}

const struct ncref_version_ops ncref_zarr_version_ops = {
    .check_object = check_object, .start = start, .prepare = prepare, .judge = judge};

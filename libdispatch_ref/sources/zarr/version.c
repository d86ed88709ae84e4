#include "sources/zarr/version.h"

#include "base/crc32c.h"
#include "io/list.h"
#include "io/local/clock.h"
#include "io/location.h"
#include "sources/zarr/root.h"
#include "sources/zarr/stale.h"

#include <stdlib.h>
#include <string.h>

#define REPLACED "was replaced or rewritten"
#define GONE "was moved or deleted"

size_t ncref_array_document_count(const struct ncref_node *node)
{
    return node->array->zarr_format == 2 ? 2 : 1;
}

char *ncref_array_document_key(const struct ncref_node *node, size_t place)
{
    const char *name = node->array->zarr_format == 3 ? "zarr.json" : place ? ".zattrs" : ".zarray";
    return ncref_format("%s%s%s", node->path, *node->path ? "/" : "", name);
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

static bool has_documents(const struct ncref_array_version *version)
{
    return version && version->documents[0].is_there;
}

/* The open found a .zarray but no .zattrs, as it also does if the array is deleted between the two
 * requests. */
static bool lacks_attributes(const struct ncref_node *node)
{
    return node->array->zarr_format == 2 && has_documents(node->version) &&
           !node->version->documents[1].is_there;
}

/* ---- On disk ---- */

/* `key` is taken over, and is null if memory ran out. */
static int identify_key(const struct ncref_store *store, char *key,
                        struct ncref_document_version *now, struct ncref_error *err)
{
    char *path = key ? ncref_format("%s/%s", store->location, key) : NULL;
    free(key);
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    now->is_there = ncref_local_identify(path, &now->identity);
    free(path);
    return NC_NOERR;
}

static int check_local_document(const struct ncref_store *store, char *key,
                                const struct ncref_document_version *then, struct ncref_error *err)
{
    struct ncref_document_version now;
    NCREF_TRY(identify_key(store, key, &now, err));
    if (now.is_there == then->is_there &&
        (!now.is_there || is_same(&store->version->time, &then->identity, &now.identity)))
        return NC_NOERR;
    return ncref_fail_as_changed(store->location, now.is_there ? REPLACED : GONE, err);
}

/* `node` is null for the store's root. */
static int check_local_documents(const struct ncref_store *store, const struct ncref_node *node,
                                 struct ncref_error *err)
{
    if (!node)
        return check_local_document(
            store, strdup(store->version->root_key),
            &(struct ncref_document_version){.is_there = true, .identity = store->version->root},
            err);
    for (size_t i = 0; i < ncref_array_document_count(node); i++)
        NCREF_TRY(check_local_document(store, ncref_array_document_key(node, i),
                                       &node->version->documents[i], err));
    return NC_NOERR;
}

static int find_folder_inode(const struct ncref_store *store, const struct ncref_node *node,
                             uint64_t *inode, struct ncref_error *err)
{
    struct ncref_document_version folder;
    NCREF_TRY(identify_key(store, strdup(node ? node->path : ""), &folder, err));
    if (!folder.is_there)
        return ncref_fail_as_changed(store->location, GONE, err);
    *inode = folder.identity.inode;
    return NC_NOERR;
}

/* Deleting a file or a folder changes the time of the folder that held it. */
static int date_absence(const struct ncref_store *store, const char *location, enum ncref_age *age,
                        struct ncref_error *err)
{
    char *path = strdup(location);
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_identity folder = {0};
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (ncref_local_identify(path, &folder))
            break;
    }
    free(path);
    *age = ncref_object_age(&store->version->time, &folder);
    return NC_NOERR;
}

static int check_local_object(const struct ncref_store *store, const struct ncref_node *node,
                              const struct ncref_request *request, struct ncref_error *err)
{
    enum ncref_age age = ncref_object_age(&store->version->time, &request->identity);
    if (request->outcome == NCREF_GOT_ABSENT)
        NCREF_TRY(date_absence(store, request->location, &age, err));
    const struct ncref_node *owner = has_documents(node->version) ? node : NULL;
    uint64_t inode = 0;
    NCREF_TRY(find_folder_inode(store, owner, &inode, err));
    if (inode != (owner ? owner->version->folder_inode : store->version->folder_inode))
        return ncref_fail_as_changed(store->location, REPLACED, err);
    if (age == NCREF_NEWER_THAN_OPEN)
        return ncref_fail_as_changed(request->location, "is absent, and its folder has changed",
                                     err);
    return age == NCREF_AGE_UNKNOWN ? check_local_documents(store, owner, err) : NC_NOERR;
}

int ncref_version_check_object(const struct ncref_store *store, const struct ncref_node *node,
                               const struct ncref_request *request, struct ncref_error *err)
{
    const struct ncref_store_version *version = store->version;
    if (!version || (request->outcome != NCREF_GOT_BYTES && request->outcome != NCREF_GOT_ABSENT))
        return NC_NOERR;
    if (request->outcome == NCREF_GOT_BYTES)
        NCREF_TRY(
            ncref_object_check_age(&version->time, request->location, &request->identity, err));
    return version->time.medium == NCREF_ON_DISK ? check_local_object(store, node, request, err)
                                                 : NC_NOERR;
}

/* ---- While opening ---- */

int ncref_version_begin(struct ncref_store *store, const char *root_key,
                        const struct ncref_identity *root, struct ncref_error *err)
{
    store->version = malloc(sizeof *store->version);
    if (!store->version)
        return NCREF_FAIL_MEMORY(err);
    *store->version = (struct ncref_store_version){
        .time = ncref_open_time_of(store->location, root), .root_key = root_key, .root = *root};
    return NC_NOERR;
}

static int add_version(struct ncref_node *node, struct ncref_error *err)
{
    if (!node->version)
        node->version = calloc(1, sizeof *node->version);
    return node->version ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_version_note_document(struct ncref_store *store, struct ncref_node *node, size_t place,
                                const struct ncref_request *reply, struct ncref_error *err)
{
    if (!node->array || reply->outcome != NCREF_GOT_BYTES)
        return NC_NOERR;
    NCREF_TRY(add_version(node, err));
    node->version->documents[place] = version_of(reply);
    ncref_open_time_note(&store->version->time, &reply->identity);
    return NC_NOERR;
}

/* The folder is looked at first, so the documents that are then found in place prove it theirs. */
static int note_folder(const struct ncref_store *store, const struct ncref_node *node,
                       uint64_t *inode, struct ncref_error *err)
{
    NCREF_TRY(find_folder_inode(store, node, inode, err));
    return check_local_documents(store, node, err);
}

static int end_array(const struct ncref_store *store, struct ncref_node *node,
                     struct ncref_error *err)
{
    if (store->version->time.medium == NCREF_ON_DISK)
        return has_documents(node->version)
                   ? note_folder(store, node, &node->version->folder_inode, err)
                   : NC_NOERR;
    if (!store->version->is_consolidated)
        return NC_NOERR;
    NCREF_TRY(add_version(node, err));
    node->version->consolidated = ncref_json_copy(node->metadata);
    return node->version->consolidated ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_version_end(struct ncref_store *store, struct ncref_error *err)
{
    if (store->version->time.medium == NCREF_ON_DISK)
        ncref_file_clock_pass(store->version->root.replied_ns);
    for (size_t i = 0; i < store->nodes.count; i++)
        if (ncref_store_node_at(store, i)->array)
            NCREF_TRY(end_array(store, ncref_store_node_at(store, i), err));
    return store->version->time.medium == NCREF_ON_DISK
               ? note_folder(store, NULL, &store->version->folder_inode, err)
               : NC_NOERR;
}

/* ---- Elsewhere ---- */

static size_t documents_to_ask_for(const struct ncref_node *node)
{
    return node->version ? ncref_array_document_count(node) : 0;
}

static int ask_for_root(const struct ncref_store *store, struct ncref_key_batch *batch,
                        struct ncref_error *err)
{
    struct ncref_request request = {
        .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_MAY_BE_ABSENT | NCREF_ANY_CODING};
    return ncref_key_batch_add(batch, store->location, store->version->root_key, &request, err);
}

/* Documents that are later than the root may be of a version that came just after it was seen. */
static bool can_stand_for_root(const struct ncref_store_version *version,
                               const struct ncref_known_version *known)
{
    for (size_t i = 0; i < NCREF_ARRAY_DOCUMENTS; i++)
        if (known->documents[i].identity.placed_ns > version->root.placed_ns &&
            version->is_consolidated)
            return false;
    return known->documents[0].is_there;
}

/* The array's documents come first, and then the root unless those can stand for it. */
static int prepare(const struct ncref_chunk_index *index, const struct ncref_known_version *known,
                   struct ncref_key_batch *batch, struct ncref_error *err)
{
    const struct ncref_node *node = ncref_index_node(index);
    const struct ncref_store *store = node->store;
    struct ncref_request request = {.span = NCREF_SPAN_WHOLE,
                                    .length = NCREF_MAX_DOCUMENT_BYTES,
                                    .flags = NCREF_MAY_BE_ABSENT,
                                    .accepts = ncref_starts_like_document};
    for (size_t i = 0; i < documents_to_ask_for(node); i++) {
        char *key = ncref_array_document_key(node, i);
        int status = key ? ncref_key_batch_add(batch, store->location, key, &request, err)
                         : NCREF_FAIL_MEMORY(err);
        free(key);
        NCREF_TRY(status);
    }
    return can_stand_for_root(store->version, known) ? NC_NOERR : ask_for_root(store, batch, err);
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

static int compare_root(const struct ncref_store_version *version,
                        const struct ncref_request *reply, struct ncref_error *err)
{
    if (reply->outcome != NCREF_GOT_BYTES)
        return ncref_fail_as_changed(reply->location, GONE, err);
    /* The open may have counted the bytes of a document that came compressed. */
    struct ncref_identity now = reply->identity;
    if (now.etag[0] || now.modified_ns != 0)
        now.size = NCREF_SIZE_UNKNOWN;
    return is_same(&version->time, &version->root, &now)
               ? NC_NOERR
               : fail_replaced(&version->time, reply->location, err);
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

/* The first sight of the array's own documents. They count as the open's if the root is as it was,
 * and they are no newer. */
static void judge_first(const struct ncref_store *store, const struct ncref_node *node,
                        struct ncref_known_version *known, const struct ncref_request *replies,
                        struct ncref_recheck *found)
{
    size_t count = documents_to_ask_for(node);
    bool is_root_same = compare_root(store->version, &replies[count], &found->recent) == NC_NOERR;
    if (count == 0 || replies->outcome != NCREF_GOT_BYTES) {
        if (count > 0 && store->version->has_own_documents)
            ncref_fail_as_lost(node, &found->absent);
        return;
    }
    if (ncref_stale_check_replies(node, replies, count, &found->any) != NC_NOERR && !is_root_same)
        found->any = found->recent;
    for (size_t i = 0; i < count && found->recent.code == NC_NOERR; i++)
        if (replies[i].outcome == NCREF_GOT_BYTES)
            ncref_object_check_age(&store->version->time, replies[i].location, &replies[i].identity,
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
    compare_documents(&store->version->time, known, batch->requests, count, &found->recent);
    if (found->recent.code == NC_NOERR && batch->count > count)
        compare_root(store->version, &batch->requests[count], &found->recent);
    if (lacks_attributes(node) && batch->requests->outcome != NCREF_GOT_BYTES)
        found->any = found->recent;
}

int ncref_version_check_root(const struct ncref_store *store, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = ask_for_root(store, &batch, err);
    if (status == NC_NOERR) {
        /* check_replies weighs a failure */
        ncref_io_run(store->settings, batch.requests, batch.count, err);
        status = check_replies(&batch, err);
    }
    if (status == NC_NOERR)
        status = compare_root(store->version, batch.requests, err);
    ncref_key_batch_reset(&batch);
    return status;
}

int ncref_version_check_array(const struct ncref_store *store, const struct ncref_node *node,
                              struct ncref_error *err)
{
    return ncref_index_recheck(&node->index, store->settings, err);
}

static int check_object(const struct ncref_chunk_index *index, const struct ncref_request *reply,
                        struct ncref_error *err)
{
    const struct ncref_node *node = ncref_index_node(index);
    return ncref_version_check_object(node->store, node, reply, err);
}

static void start(const struct ncref_chunk_index *index, struct ncref_known_version *known)
{
    const struct ncref_node *node = ncref_index_node(index);
    *known = (struct ncref_known_version){.time = node->store->version->time,
                                          .has_right_metadata = true};
    if (!node->version)
        return;
    known->has_right_metadata = !node->version->consolidated && !lacks_attributes(node);
    memcpy(known->documents, node->version->documents, sizeof known->documents);
}

const struct ncref_version_ops ncref_zarr_version_ops = {
    .check_object = check_object, .start = start, .prepare = prepare, .judge = judge};

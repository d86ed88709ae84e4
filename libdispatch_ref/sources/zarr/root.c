#include "sources/zarr/root.h"

#include "base/json.h"
#include "io/location.h"
#include "io/slice.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *mark; /* a member that such a document always has */
} keys[NCREF_NO_ROOT] = {
    {"zarr.json", "zarr_format"},
    {".zmetadata", "metadata"},
    {".zgroup", "zarr_format"},
    {".zarray", "shape"},
};

const char *ncref_root_key_name(enum ncref_root_key key)
{
    return keys[key].name;
}

bool ncref_may_lack_document(const struct ncref_request *reply)
{
    return !ncref_location_is_local(reply->location) &&
           (reply->error.code == NCREF_EDENIED || reply->error.code == NCREF_EMISSING);
}

bool ncref_starts_like_document(const struct ncref_request *request, size_t size)
{
    struct ncref_error unused;
    struct ncref_json json;
    ncref_json_init_text(&json, request->body.data, size, &unused);
    return ncref_json_peek(&json) == '{';
}

/* The size of a location's path, less the name of a document at its end. */
static size_t size_without_document(const char *location)
{
    size_t size = ncref_location_size_before_query(location);
    const char *slash = memrchr(location, '/', size);
    if (!slash || slash == location)
        return size;
    struct ncref_slice name = {slash + 1, size - (size_t)(slash + 1 - location)};
    for (size_t key = 0; key < NCREF_NO_ROOT; key++)
        if (name.size == strlen(keys[key].name) &&
            memcmp(name.start, keys[key].name, name.size) == 0)
            return (size_t)(slash - location);
    return size;
}

bool ncref_root_is_document(const char *location)
{
    return size_without_document(location) < ncref_location_size_before_query(location);
}

static char *folder_of(const char *location)
{
    size_t size = size_without_document(location);
    while (size > 1 && location[size - 1] == '/')
        size--;
    return ncref_format("%.*s%s", (int)size, location,
                        location + ncref_location_size_before_query(location));
}

/* Keeps the document of a finished request, if it is what its key promises. */
static int take_document(struct ncref_root *root, enum ncref_root_key key, struct ncref_error *err)
{
    const struct ncref_request *request = &root->batch.requests[key];
    if (request->outcome == NCREF_GOT_ERROR && request->error.code == NC_ENOMEM)
        return NCREF_FAIL_MEMORY(err);
    if (request->outcome != NCREF_GOT_BYTES)
        return NC_NOERR;
    struct ncref_item *document = NULL;
    int status = ncref_json_parse(request->body.data, request->body.size, &document, err);
    if (status == NC_NOERR && ncref_json_member(document, keys[key].mark)) {
        root->documents[key] = document;
        root->first = key < root->first ? key : root->first;
        return NC_NOERR;
    }
    ncref_json_free(document);
    if (status == NC_NOERR && !ncref_location_is_local(root->folder))
        return NC_NOERR;
    if (status == NC_NOERR)
        status = NCREF_FAIL(err, NCREF_EBROKEN, "there is no \"%s\"", keys[key].mark);
    ncref_error_prefix(err, "%s", keys[key].name);
    return status;
}

/* Once the folder has shown itself to be a store, a passing failure must not hide the document that
 * takes precedence. A guess had only one attempt, so it is sent again with retries. */
static int settle_failures(struct ncref_root *root, struct ncref_request with_retries,
                           struct ncref_error *err)
{
    for (enum ncref_root_key key = 0; key < root->first; key++) {
        struct ncref_request *request = &root->batch.requests[key];
        if (request->outcome != NCREF_GOT_ERROR || ncref_may_lack_document(request))
            continue;
        *err = request->error;
        if (!(request->flags & NCREF_PROBE) || request->is_in_bucket)
            return err->code;
        with_retries.location = request->location;
        *request = with_retries;
        NCREF_TRY(ncref_io_run(root->settings, request, 1, err));
        NCREF_TRY(take_document(root, key, err));
    }
    return NC_NOERR;
}

int ncref_root_fetch(struct ncref_root *root, const char *location, bool is_guess,
                     const struct ncref_settings *settings, struct ncref_error *err)
{
    root->settings = settings;
    root->first = NCREF_NO_ROOT;
    root->folder = folder_of(location);
    if (!root->folder)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_request with_retries = {
        .span = NCREF_SPAN_WHOLE,
        .length = NCREF_MAX_DOCUMENT_BYTES,
        .flags = NCREF_MAY_BE_ABSENT,
        .accepts = ncref_location_is_local(location) ? NULL : ncref_starts_like_document};
    struct ncref_request request = with_retries;
    request.flags |= is_guess ? NCREF_PROBE : 0;
    for (size_t key = 0; key < NCREF_NO_ROOT; key++)
        NCREF_TRY(ncref_key_batch_add(&root->batch, root->folder, keys[key].name, &request, err));
    ncref_io_run(root->settings, root->batch.requests, root->batch.count, err);
    for (enum ncref_root_key key = 0; key < NCREF_NO_ROOT; key++)
        NCREF_TRY(take_document(root, key, err));
    return root->first == NCREF_NO_ROOT ? NC_NOERR : settle_failures(root, with_retries, err);
}

void ncref_root_reset(struct ncref_root *root)
{
    ncref_key_batch_reset(&root->batch);
    for (size_t key = 0; key < NCREF_NO_ROOT; key++)
        ncref_json_free(root->documents[key]);
    free(root->folder);
}

int ncref_root_new_store(const struct ncref_root *root, const char *form,
                         const struct ncref_index_ops *ops, struct ncref_store **store,
                         struct ncref_error *err)
{
    NCREF_TRY(ncref_store_new(root->settings, root->folder, store, err));
    struct ncref_store *made = *store;
    const struct ncref_identity *identity = &root->batch.requests[root->first].identity;
    made->form = form;
    made->index = (struct ncref_chunk_index){.ops = ops, .version = &ncref_zarr_version_ops};
    made->time = ncref_open_time_of(root->folder, identity);
    made->root_key = keys[root->first].name;
    made->version.documents[0] =
        (struct ncref_document_version){.is_there = true, .identity = *identity};
    made->has_own_documents = root->documents[NCREF_ZARR_JSON] || root->documents[NCREF_ZGROUP];
    return NC_NOERR;
}

int ncref_ask_for_document(struct ncref_key_batch *batch, const char *folder, const char *path,
                           const char *name, struct ncref_error *err)
{
    const struct ncref_request request = {
        .span = NCREF_SPAN_WHOLE, .length = NCREF_MAX_DOCUMENT_BYTES, .flags = NCREF_MAY_BE_ABSENT};
    char *key = ncref_key_in(path, name);
    int status =
        key ? ncref_key_batch_add(batch, folder, key, &request, err) : NCREF_FAIL_MEMORY(err);
    free(key);
    return status;
}

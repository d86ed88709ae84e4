/* Asks for all the documents that can stand at a store's root at once, so that a consolidated store
 * opens in one round trip. */
#include "refs/folder.h"

#include "base/json.h"
#include "io/location.h"
#include "refs/batch.h"
#include "refs/parquet/form.h"
#include "refs/zarr/consolidated.h"
#include "refs/zarr/form.h"
#include "refs/zarr/nczarr.h"
#include "refs/zarr/walk.h"
#include "refs/zarr/written.h"

#include <string.h>

#define ICECHUNK_MAGIC                                                                             \
    "ICE\xf0\x9f\xa7\x8a"                                                                          \
    "CHUNK"

/* In order of precedence. */
enum root_key { ZARR_JSON, ZMETADATA, ZGROUP, ZARRAY, ROOT_KEYS };

static const struct {
    const char *key;
    const char *mark; /* a member that such a document always has */
} root_keys[ROOT_KEYS] = {
    {"zarr.json", "zarr_format"},
    {".zmetadata", "metadata"},
    {".zgroup", "zarr_format"},
    {".zarray", "shape"},
};

struct root {
    const char *folder;
    bool is_local;
    bool is_probe;
    struct ncref_key_batch batch; /* a request for each root key */
    struct ncref_item *documents[ROOT_KEYS];
};

/* Some servers answer a missing key with a page and status 200. */
static bool starts_like_object(const uint8_t *start, size_t size)
{
    struct ncref_error unused;
    struct ncref_json json;
    ncref_json_init_text(&json, start, size, &unused);
    return ncref_json_peek(&json) == '{';
}

static struct ncref_request document_request(const struct root *root, bool is_probe)
{
    return (struct ncref_request){.span = NCREF_SPAN_WHOLE,
                                  .length = NCREF_MAX_DOCUMENT_BYTES,
                                  .flags = NCREF_MAY_BE_ABSENT | (is_probe ? NCREF_PROBE : 0),
                                  .accepts = root->is_local ? NULL : starts_like_object};
}

/* Keeps the document of a finished request, if it is what its key promises. */
static int take_document(struct root *root, enum root_key key, struct ncref_error *err)
{
    const struct ncref_request *request = &root->batch.requests[key];
    if (request->outcome != NCREF_GOT_BYTES)
        return NC_NOERR;
    struct ncref_item *document = NULL;
    int status = ncref_json_parse(request->body.data, request->body.size, &document, err);
    if (status == NC_NOERR && ncref_json_member(document, root_keys[key].mark)) {
        root->documents[key] = document;
        return NC_NOERR;
    }
    ncref_json_free(document);
    if (status == NC_NOERR && !root->is_local)
        return NC_NOERR;
    if (status == NC_NOERR)
        status = NCREF_FAIL(err, NCREF_EBROKEN, "there is no \"%s\"", root_keys[key].mark);
    ncref_error_prefix(err, "%s: %s", ncref_location_shown(root->folder).text, root_keys[key].key);
    return status;
}

/* Each request keeps its own failure. */
static int ask_for_documents(struct root *root, struct ncref_error *err)
{
    struct ncref_request request = document_request(root, root->is_probe);
    for (size_t key = 0; key < ROOT_KEYS; key++)
        NCREF_TRY(
            ncref_key_batch_add(&root->batch, root->folder, root_keys[key].key, &request, err));
    ncref_io_run(root->batch.requests, ROOT_KEYS, err);
    for (size_t key = 0; key < ROOT_KEYS; key++)
        NCREF_TRY(take_document(root, (enum root_key)key, err));
    return NC_NOERR;
}

static enum root_key first_found(const struct root *root)
{
    enum root_key key = 0;
    while (key < ROOT_KEYS && !root->documents[key])
        key++;
    return key;
}

/* Once the folder has shown itself to be a store, a passing failure must not hide the document that
 * takes precedence. A bucket that may not be listed denies every key that it lacks, and Earthdata
 * has only a 404 that proves nothing. */
static int settle_failures(struct root *root, struct ncref_error *err)
{
    for (enum root_key key = 0; key < first_found(root); key++) {
        struct ncref_request *request = &root->batch.requests[key];
        int code = request->error.code;
        if (request->outcome != NCREF_GOT_ERROR ||
            (!root->is_local && (code == NCREF_EDENIED || code == NCREF_EMISSING)))
            continue;
        *err = request->error;
        if (!root->is_probe || request->is_in_bucket)
            return err->code;
        const char *location = request->location;
        *request = document_request(root, false);
        request->location = location;
        NCREF_TRY(ncref_io_run(request, 1, err));
        NCREF_TRY(take_document(root, (enum root_key)key, err));
    }
    return NC_NOERR;
}

static bool has_text(const struct ncref_request *request, const char *text)
{
    return request->outcome == NCREF_GOT_BYTES &&
           memmem(request->body.data, request->body.size, text, strlen(text));
}

/* The two keys are those of Icechunk's second and first formats. */
static bool is_icechunk(const char *folder)
{
    struct ncref_error unused;
    struct ncref_key_batch batch = {0};
    struct ncref_request request = {
        .span = NCREF_SPAN_START, .length = 64, .flags = NCREF_MAY_BE_ABSENT | NCREF_PROBE};
    bool is_found = false;
    if (ncref_key_batch_add(&batch, folder, "repo", &request, &unused) == NC_NOERR &&
        ncref_key_batch_add(&batch, folder, "refs/branch.main/ref.json", &request, &unused) ==
            NC_NOERR) {
        ncref_io_run(batch.requests, batch.count, &unused);
        is_found = has_text(&batch.requests[0], ICECHUNK_MAGIC) ||
                   has_text(&batch.requests[1], "\"snapshot\"");
    }
    ncref_key_batch_reset(&batch);
    return is_found;
}

/* A web address that hints at no store is most likely OPeNDAP's, and should not be kept waiting. */
static bool deserves_second_look(const struct root *root)
{
    if (root->batch.requests[ZARR_JSON].error.code == NCREF_EFETCH)
        return false; /* the server has had its time */
    return !root->is_probe || strncmp(root->folder, "http", 4) != 0 ||
           strcasestr(root->folder, "zarr") || strcasestr(root->folder, "icechunk");
}

static int explain_absence(const struct root *root, struct ncref_error *err)
{
    struct ncref_shown folder = ncref_location_shown(root->folder);
    if (deserves_second_look(root) && is_icechunk(root->folder))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "%s: this is an Icechunk repository, which ncref does not read; "
                          "write it out as plain Zarr first",
                          folder.text);
    for (size_t key = 0; key < root->batch.count; key++)
        if (root->batch.requests[key].outcome == NCREF_GOT_ERROR)
            return ncref_probe_failure(&root->batch.requests[key], err);
    return NCREF_FAIL(err, NC_ENOTNC,
                      "%s: there is no zarr.json, .zmetadata, .zgroup or .zarray, so it is no "
                      "store, or one whose copy has not finished",
                      folder.text);
}

static int add_root_document(struct root *root, enum root_key key, struct ncref_store *store,
                             struct ncref_error *err)
{
    struct ncref_item *document = root->documents[key];
    root->documents[key] = NULL;
    return ncref_store_add_metadata(store, root_keys[key].key, document, err);
}

/* Consolidated metadata goes stale when an array grows, so a local store's own documents decide. */
static int read_v3(struct root *root, struct ncref_store *store, struct ncref_error *err)
{
    struct ncref_item *consolidated = ncref_take_consolidated_v3(root->documents[ZARR_JSON]);
    int status = add_root_document(root, ZARR_JSON, store, err);
    if (status == NC_NOERR && (root->is_local || !consolidated))
        status = ncref_zarr_walk(store, 3, err);
    if (status == NC_NOERR && store->nodes.count == 1)
        status = ncref_store_add_consolidated_v3(store, consolidated, err);
    ncref_json_free(consolidated);
    return status;
}

static int read_v2(struct root *root, struct ncref_store *store, struct ncref_error *err)
{
    struct ncref_item *zmetadata = root->documents[ZMETADATA];
    enum root_key own = root->documents[ZARRAY] ? ZARRAY : ZGROUP;
    if (root->documents[own] && (root->is_local || !zmetadata)) {
        NCREF_TRY(add_root_document(root, own, store, err));
        NCREF_TRY(ncref_zarr_walk(store, 2, err));
        if (!zmetadata || store->nodes.count > 1 || own == ZARRAY)
            return NC_NOERR;
    }
    return ncref_store_add_consolidated_v2(store, zmetadata, err);
}

static int read_store(struct root *root, struct ncref_store **store, struct ncref_error *err)
{
    bool is_v3 = root->documents[ZARR_JSON] != NULL;
    if (!is_v3 && ncref_is_parquet_store(root->documents[ZMETADATA]))
        return ncref_parquet_store_open(root->folder, root->documents[ZMETADATA], store, err);
    NCREF_TRY(ncref_store_new(ncref_zarr_form(is_v3 ? 3 : 2), root->folder, store, err));
    int status = is_v3 ? read_v3(root, *store, err) : read_v2(root, *store, err);
    if (status == NC_NOERR)
        status = (is_v3 ? ncref_written_move_to_arrays : ncref_nczarr_correct)(*store, err);
    if (status != NC_NOERR) {
        ncref_store_release(*store);
        *store = NULL;
    }
    return status;
}

static int open_root(struct root *root, struct ncref_store **store, struct ncref_error *err)
{
    NCREF_TRY(ask_for_documents(root, err));
    if (first_found(root) == ROOT_KEYS)
        return explain_absence(root, err);
    NCREF_TRY(settle_failures(root, err));
    int status = read_store(root, store, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", ncref_location_shown(root->folder).text);
    return status;
}

int ncref_folder_open(const char *folder, bool is_probe, struct ncref_store **store,
                      struct ncref_error *err)
{
    struct root root = {
        .folder = folder, .is_local = ncref_location_is_local(folder), .is_probe = is_probe};
    int status = open_root(&root, store, err);
    ncref_key_batch_reset(&root.batch);
    for (enum root_key key = 0; key < ROOT_KEYS; key++)
        ncref_json_free(root.documents[key]);
    return status;
}

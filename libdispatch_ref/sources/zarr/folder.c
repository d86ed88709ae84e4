/* Asks for all the documents that can stand at a store's root at once, so that a consolidated store
 * opens in one round trip. */
#include "sources/zarr/folder.h"

#include "base/json.h"
#include "io/location.h"
#include "model/batch.h"
#include "sources/parquet/form.h"
#include "sources/zarr/consolidated.h"
#include "sources/zarr/form.h"
#include "sources/zarr/nczarr.h"
#include "sources/zarr/stale.h"
#include "sources/zarr/version.h"
#include "sources/zarr/walk.h"
#include "sources/zarr/written.h"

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
    bool wants_own_documents;
    struct ncref_key_batch batch; /* a request for each root key */
    struct ncref_item *documents[ROOT_KEYS];
};

bool ncref_may_lack_document(const struct ncref_request *reply)
{
    return !ncref_location_is_local(reply->location) &&
           (reply->error.code == NCREF_EDENIED || reply->error.code == NCREF_EMISSING);
}

bool ncref_starts_like_document(const uint8_t *start, size_t size)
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
                                  .accepts = root->is_local ? NULL : ncref_starts_like_document};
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
    ncref_io_run(ncref_settings_current(), root->batch.requests, ROOT_KEYS, err);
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
 * takes precedence. */
static int settle_failures(struct root *root, struct ncref_error *err)
{
    for (enum root_key key = 0; key < first_found(root); key++) {
        struct ncref_request *request = &root->batch.requests[key];
        if (request->outcome != NCREF_GOT_ERROR || ncref_may_lack_document(request))
            continue;
        *err = request->error;
        if (!root->is_probe || request->is_in_bucket)
            return err->code;
        const char *location = request->location;
        *request = document_request(root, false);
        request->location = location;
        NCREF_TRY(ncref_io_run(ncref_settings_current(), request, 1, err));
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
        ncref_io_run(ncref_settings_current(), batch.requests, batch.count, &unused);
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

static int begin_version(const struct root *root, struct ncref_store *store,
                         struct ncref_error *err)
{
    enum root_key key = first_found(root);
    NCREF_TRY(
        ncref_version_begin(store, root_keys[key].key, &root->batch.requests[key].identity, err));
    store->version->has_own_documents = key == ZARR_JSON || root->documents[ZGROUP];
    return NC_NOERR;
}

/* A Zarr store that has only the root's document `key`, or nothing if that is .zmetadata. */
static int new_zarr_store(const struct root *root, enum root_key key, struct ncref_store **store,
                          struct ncref_error *err)
{
    NCREF_TRY(ncref_store_new(ncref_zarr_form(key == ZARR_JSON ? 3 : 2), root->folder, store, err));
    (*store)->absence = NCREF_LEFT_OUT;
    NCREF_TRY(begin_version(root, *store, err));
    if (key == ZMETADATA)
        return NC_NOERR;
    struct ncref_item *document = ncref_json_copy(root->documents[key]);
    if (!document)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_store_add_metadata(*store, root_keys[key].key, document, err));
    return ncref_version_note_document(*store, ncref_store_node_at(*store, 0), 0,
                                       &root->batch.requests[key], err);
}

/* Leaves *store null if there is no consolidated metadata. */
static int read_consolidated(struct root *root, struct ncref_store **store, struct ncref_error *err)
{
    enum root_key key = first_found(root);
    struct ncref_item *v3 = ncref_take_consolidated_v3(root->documents[ZARR_JSON]);
    if (!v3 && key != ZMETADATA)
        return NC_NOERR;
    int status = new_zarr_store(root, key, store, err);
    if (status == NC_NOERR) {
        (*store)->version->is_consolidated = true;
        status = v3 ? ncref_store_add_consolidated_v3(*store, v3, err)
                    : ncref_store_add_consolidated_v2(*store, root->documents[ZMETADATA], err);
    }
    ncref_json_free(v3);
    return status;
}

/* Leaves *store null if the root has no document of its own. */
static int read_own(const struct root *root, const struct ncref_store *consolidated,
                    struct ncref_store **store, struct ncref_error *err)
{
    enum root_key key = root->documents[ZARR_JSON] ? ZARR_JSON
                        : root->documents[ZARRAY]  ? ZARRAY
                                                   : ZGROUP;
    if (!root->documents[key])
        return NC_NOERR;
    NCREF_TRY(new_zarr_store(root, key, store, err));
    NCREF_TRY(ncref_zarr_walk(*store, key == ZARR_JSON ? 3 : 2, consolidated, err));
    return consolidated ? ncref_stale_survey(*store, consolidated, err) : NC_NOERR;
}

static bool has_arrays(const struct ncref_store *store)
{
    return store && (store->nodes.count > 1 || ncref_store_node_at(store, 0)->array);
}

/* Consolidated metadata goes stale when an array grows, so where they are at hand, a store's own
 * documents decide. If it has those, consolidated metadata that is broken does no harm. */
static int read_zarr(struct root *root, struct ncref_store **store, struct ncref_error *err)
{
    struct ncref_store *consolidated = NULL;
    struct ncref_store *own = NULL;
    struct ncref_error flaw;
    int flawed = read_consolidated(root, &consolidated, &flaw);
    int status = NC_NOERR;
    if (!consolidated || root->wants_own_documents)
        status = read_own(root, flawed ? NULL : consolidated, &own, err);
    bool takes_own = has_arrays(own) || (own && !consolidated && !flawed);
    if (status == NC_NOERR && !takes_own && flawed) {
        *err = flaw;
        status = flawed;
    }
    *store = takes_own ? own : consolidated;
    ncref_store_release(takes_own ? consolidated : own);
    NCREF_TRY(status);
    NCREF_TRY(ncref_version_end(*store, err));
    if (!root->documents[ZARR_JSON])
        NCREF_TRY(ncref_nczarr_correct(*store, err));
    return ncref_written_read(*store, err);
}

static int read_parquet(struct root *root, struct ncref_store **store, struct ncref_error *err)
{
    NCREF_TRY(ncref_parquet_store_open(root->folder, root->documents[ZMETADATA], store, err));
    NCREF_TRY(begin_version(root, *store, err));
    return ncref_version_end(*store, err);
}

static int read_store(struct root *root, struct ncref_store **store, struct ncref_error *err)
{
    bool is_parquet =
        first_found(root) == ZMETADATA && ncref_is_parquet_store(root->documents[ZMETADATA]);
    *store = NULL;
    int status = is_parquet ? read_parquet(root, store, err) : read_zarr(root, store, err);
    if (status == NC_NOERR) {
        ncref_store_make_indexes(*store);
    } else {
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

static int open_folder(struct root root, struct ncref_store **store, struct ncref_error *err)
{
    root.is_local = ncref_location_is_local(root.folder);
    root.wants_own_documents |= root.is_local;
    int status = open_root(&root, store, err);
    ncref_key_batch_reset(&root.batch);
    for (enum root_key key = 0; key < ROOT_KEYS; key++)
        ncref_json_free(root.documents[key]);
    return status;
}

int ncref_folder_open(const char *folder, bool is_probe, struct ncref_store **store,
                      struct ncref_error *err)
{
    return open_folder((struct root){.folder = folder, .is_probe = is_probe}, store, err);
}

int ncref_folder_read_own_documents(struct ncref_store **store, struct ncref_error *err)
{
    const struct ncref_store_version *version = (*store)->version;
    if (!version || version->time.medium == NCREF_ON_DISK || !ncref_store_is_zarr(*store) ||
        (version->is_consolidated && !version->has_own_documents))
        return NC_NOERR;
    if (version->is_consolidated) {
        struct root root = {.folder = (*store)->location, .wants_own_documents = true};
        struct ncref_store *own = NULL;
        NCREF_TRY(open_folder(root, &own, err));
        ncref_store_release(*store);
        *store = own;
    }
    /* A store that went away while it was listed would pass for one with fewer arrays. */
    return ncref_version_check_root(*store, err);
}

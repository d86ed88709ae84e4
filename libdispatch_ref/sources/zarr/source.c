/* Zarr stores as a source. Their metadata is read from one consolidated document, or else from each
 * group's and array's own. */
#include "sources/source.h"

#include "io/location.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/index.h"
#include "sources/zarr/root.h"
#include "sources/zarr/version.h"

/* A Zarr store that has only the root's document `key`, or nothing if that is .zmetadata. */
static int new_zarr_store(const struct ncref_root *root, enum ncref_root_key key,
                          struct ncref_store **store, struct ncref_error *err)
{
    NCREF_TRY(ncref_root_new_store(root, key == NCREF_ZARR_JSON ? "Zarr v3" : "Zarr v2",
                                   &ncref_zarr_index_ops, store, err));
    (*store)->is_zarr = true;
    (*store)->absence = NCREF_LEFT_OUT;
    if (key == NCREF_ZMETADATA)
        return NC_NOERR;
    struct ncref_item *document = ncref_json_copy(root->documents[key]);
    if (!document)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_store_add_metadata(*store, ncref_root_key_name(key), document, err));
    ncref_version_note_document(ncref_store_node_at(*store, 0), 0, &root->batch.requests[key]);
    return NC_NOERR;
}

static bool is_unclosed(const struct ncref_root *root)
{
    const struct ncref_item *notes =
        ncref_json_member(root->documents[NCREF_ZARR_JSON], "attributes");
    return ncref_json_is_true(
        ncref_json_member(ncref_json_member(notes, NCREF_NCZARR_SUPERBLOCK), NCREF_UNCLOSED));
}

/* Leaves *store null if there is no consolidated metadata. */
static int read_consolidated(struct ncref_root *root, struct ncref_store **store,
                             struct ncref_error *err)
{
    enum ncref_root_key key = root->first;
    struct ncref_item *v3 = ncref_take_consolidated_v3(root->documents[NCREF_ZARR_JSON]);
    if (!v3 && key != NCREF_ZMETADATA)
        return NC_NOERR;
    int status = new_zarr_store(root, key, store, err);
    if (status == NC_NOERR) {
        (*store)->is_consolidated = true;
        (*store)->is_unclosed = is_unclosed(root);
        status =
            v3 ? ncref_store_add_consolidated_v3(*store, v3, err)
               : ncref_store_add_consolidated_v2(*store, root->documents[NCREF_ZMETADATA], err);
    }
    ncref_json_free(v3);
    return status;
}

static bool has_own_documents(const struct ncref_root *root)
{
    return root->documents[NCREF_ZARR_JSON] || root->documents[NCREF_ZGROUP] ||
           root->documents[NCREF_ZARRAY];
}

/* Leaves *store null if the root has no document of its own. */
static int read_own(const struct ncref_root *root, const struct ncref_store *consolidated,
                    struct ncref_store **store, struct ncref_error *err)
{
    enum ncref_root_key key = root->documents[NCREF_ZARR_JSON] ? NCREF_ZARR_JSON
                              : root->documents[NCREF_ZARRAY]  ? NCREF_ZARRAY
                                                               : NCREF_ZGROUP;
    if (!root->documents[key])
        return NC_NOERR;
    NCREF_TRY(new_zarr_store(root, key, store, err));
    NCREF_TRY(ncref_zarr_walk(*store, key == NCREF_ZARR_JSON ? 3 : 2, consolidated, err));
    return consolidated ? ncref_stale_survey(*store, consolidated, err) : NC_NOERR;
}

static bool has_arrays(const struct ncref_store *store)
{
    return store && (store->nodes.count > 1 || ncref_store_node_at(store, 0)->array);
}

/* Consolidated metadata goes stale when an array grows, so where they are at hand, a store's own
 * documents decide. If it has those, consolidated metadata that is broken does no harm. */
static int read_zarr(struct ncref_root *root, bool wants_own, struct ncref_store **store,
                     struct ncref_error *err)
{
    struct ncref_store *consolidated = NULL;
    struct ncref_store *own = NULL;
    struct ncref_error flaw;
    int flawed = read_consolidated(root, &consolidated, &flaw);
    int status = NC_NOERR;
    if (!consolidated || (wants_own && (flawed || !consolidated->is_unclosed)))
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
    if (!root->documents[NCREF_ZARR_JSON])
        NCREF_TRY(ncref_nczarr_correct(*store, err));
    NCREF_TRY(ncref_written_read(*store, err));
    return ncref_store_seal(*store, err);
}

static int open_zarr(struct ncref_probe *probe, struct ncref_dataset **dataset,
                     struct ncref_error *err)
{
    bool is_local = ncref_location_is_local(probe->location);
    bool is_thorough = probe->options->skips_consolidated;
    struct ncref_store *store = NULL;
    int status = read_zarr(probe->root, is_local || is_thorough, &store, err);
    /* A store that went away while it was listed would pass for one with fewer arrays. */
    if (status == NC_NOERR && is_thorough && !is_local && has_own_documents(probe->root))
        status = ncref_version_check_root(store, err);
    if (status == NC_NOERR)
        status = ncref_dataset_import(store, dataset, err);
    ncref_store_release(store);
    return status;
}

static bool has_root_document(const struct ncref_probe *probe)
{
    return probe->root->first != NCREF_NO_ROOT;
}

const struct ncref_source ncref_source_zarr = {
    .is_folder = true,
    .suffixes = {".zarr"},
    .sniff = has_root_document,
    .open = open_zarr,
};

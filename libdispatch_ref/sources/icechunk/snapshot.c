/* A snapshot has each group's and array's zarr.json, and the manifests of each array. */
#include "sources/icechunk/repository.h"

#include "sources/icechunk/index.h"
#include "sources/zarr/root.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CONFIG_BYTES (16 * NCREF_MIB)

/* The slots of a snapshot's tables. */
enum { SNAPSHOT_NODES = 2 };
enum { NODE_ID, NODE_PATH, NODE_DOCUMENT, NODE_KIND, NODE_DATA };
enum { ARRAY_MANIFESTS = 2 };
enum { KIND_ARRAY = 1 };

/* `path` has no slash at its start. */
static int add_document(struct ncref_store *store, const char *path, struct ncref_slice text,
                        struct ncref_error *err)
{
    const struct ncref_node *earlier = ncref_map_get(&store->nodes, path);
    if (earlier && earlier->metadata)
        return NCREF_FAIL(err, NCREF_EBROKEN, "it has /%s twice", path);
    char *key = ncref_key_in(path, "zarr.json");
    int status = key ? ncref_store_add_metadata_text(store, key, text.start, text.size, err)
                     : NCREF_FAIL_MEMORY(err);
    free(key);
    return status;
}

/* Nodes could share their bytes, and so make a small file a long job. `used` counts them. */
static int add_node(struct ncref_repository *repository, struct ncref_flat *flat, size_t table,
                    size_t *used, struct ncref_error *err)
{
    const uint8_t *id = ncref_flat_struct(flat, table, NODE_ID, NCREF_ICECHUNK_NODE_ID_BYTES);
    struct ncref_slice path = ncref_flat_bytes(flat, table, NODE_PATH);
    struct ncref_slice document = ncref_flat_bytes(flat, table, NODE_DOCUMENT);
    bool is_array = ncref_flat_number(flat, table, NODE_KIND, 1) == KIND_ARRAY;
    struct ncref_flat_vector manifests = {0};
    if (is_array)
        manifests =
            ncref_flat_tables(flat, ncref_flat_table(flat, table, NODE_DATA), ARRAY_MANIFESTS);
    *used += path.size + document.size + manifests.count * NCREF_ICECHUNK_ID_BYTES;
    if (flat->is_damaged || !id || !document.start || *used > flat->size || path.size == 0 ||
        path.start[0] != '/' || memchr(path.start, '\0', path.size))
        return ncref_icechunk_fail_damaged(err);

    char *name = strndup(path.start + 1, path.size - 1);
    int status =
        name ? add_document(repository->store, name, document, err) : NCREF_FAIL_MEMORY(err);
    struct ncref_node *node = name ? ncref_map_get(&repository->store->nodes, name) : NULL;
    free(name);
    NCREF_TRY(status);
    if (!node || is_array != (node->array != NULL))
        return NCREF_FAIL(err, NCREF_EBROKEN, "%.*s is both a group and an array",
                          NCREF_SLICE_ARGS(path));
    return is_array ? ncref_icechunk_index_array(repository, node, id, flat, manifests, err)
                    : NC_NOERR;
}

static int add_nodes(struct ncref_repository *repository, const struct ncref_block *file,
                     struct ncref_error *err)
{
    struct ncref_block body = {0};
    int status = ncref_icechunk_unpack(file->data, file->size, NCREF_ICECHUNK_SNAPSHOT,
                                       &repository->snapshot, &body, err);
    struct ncref_flat flat = {body.data, body.size, false};
    struct ncref_flat_vector nodes = {0};
    if (status == NC_NOERR) {
        nodes = ncref_flat_tables(&flat, ncref_flat_root(&flat), SNAPSHOT_NODES);
        status = ncref_icechunk_check(&flat, err);
    }
    for (size_t i = 0, used = 0; i < nodes.count && status == NC_NOERR; i++)
        status = add_node(repository, &flat, ncref_flat_table_at(&flat, nodes, i), &used, err);
    ncref_block_reset(&body);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "snapshot %s", repository->snapshot.text);
    return status;
}

static int add_config(struct ncref_repository *repository, const struct ncref_request *reply,
                      struct ncref_error *err)
{
    if (reply->outcome == NCREF_GOT_ERROR && !ncref_may_lack_document(reply))
        return ncref_error_copy(err, &reply->error);
    if (reply->outcome != NCREF_GOT_BYTES)
        return NC_NOERR;
    struct ncref_slice text = {(const char *)reply->body.data, reply->body.size};
    int status = ncref_containers_read_yaml(&repository->containers, text, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "config.yaml");
    return status;
}

static int read_files(struct ncref_repository *repository, struct ncref_key_batch *batch,
                      struct ncref_error *err)
{
    const struct ncref_store *store = repository->store;
    const struct ncref_request config = {
        .span = NCREF_SPAN_WHOLE, .length = MAX_CONFIG_BYTES, .flags = NCREF_MAY_BE_ABSENT};
    NCREF_TRY(
        ncref_icechunk_ask_for(batch, store->location, "snapshots", &repository->snapshot, err));
    if (!repository->repo_file.data)
        NCREF_TRY(ncref_key_batch_add(batch, store->location, "config.yaml", &config, err));
    (void)ncref_io_run(store->settings, batch->requests, batch->count, err);
    if (batch->requests[0].outcome != NCREF_GOT_BYTES)
        return ncref_error_copy(err, &batch->requests[0].error);
    if (batch->count > 1)
        NCREF_TRY(add_config(repository, &batch->requests[1], err));
    return add_nodes(repository, &batch->requests[0].body, err);
}

int ncref_repository_read_snapshot(struct ncref_repository *repository, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = read_files(repository, &batch, err);
    ncref_key_batch_reset(&batch);
    return status;
}

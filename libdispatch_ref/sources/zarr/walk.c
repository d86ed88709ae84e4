#include "sources/zarr/walk.h"

#include "model/batch.h"
#include "sources/zarr/children.h"
#include "sources/zarr/consolidated.h"
#include "sources/zarr/root.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

#define NODES_AT_ONCE 256
#define MAX_NODES 1000000

struct walk {
    struct ncref_store *store;
    const struct ncref_store *consolidated;
    /* The documents that a node may have. Those that make it a node come first. */
    const char *const *documents;
    size_t document_count;
    size_t defining_count;
    struct ncref_buf key;
};

static const char *key_for(struct walk *walk, const char *path, const char *document)
{
    ncref_buf_truncate(&walk->key, 0);
    ncref_buf_printf(&walk->key, "%s%s%s", path, *path ? "/" : "", document);
    return walk->key.failed ? NULL : walk->key.data;
}

static int ask(struct walk *walk, struct ncref_key_batch *batch, const char *path,
               const char *document, struct ncref_error *err)
{
    const char *key = key_for(walk, path, document);
    const struct ncref_request request = {
        .span = NCREF_SPAN_WHOLE, .length = NCREF_MAX_DOCUMENT_BYTES, .flags = NCREF_MAY_BE_ABSENT};
    return key ? ncref_key_batch_add(batch, walk->store->location, key, &request, err)
               : NCREF_FAIL_MEMORY(err);
}

static int add_reply(struct walk *walk, const struct ncref_request *request, const char *path,
                     const char *document, struct ncref_error *err)
{
    if (request->outcome == NCREF_GOT_ABSENT ||
        (walk->consolidated && ncref_may_lack_document(request)))
        return NC_NOERR;
    if (request->outcome != NCREF_GOT_BYTES) {
        *err = request->error;
        return err->code;
    }
    const char *key = key_for(walk, path, document);
    if (!key)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_store_add_metadata_text(walk->store, key, request->body.data,
                                            request->body.size, err));
    return ncref_version_note_document(walk->store, ncref_map_get(&walk->store->nodes, path),
                                       strcmp(document, ".zattrs") == 0, request, err);
}

/* `requests` are those for the node's documents. A folder that is no node is left out. */
static int add_node(struct walk *walk, const struct ncref_request *requests, const char *path,
                    struct ncref_error *err)
{
    size_t defining = 0;
    while (defining < walk->defining_count && requests[defining].outcome != NCREF_GOT_BYTES)
        defining++;
    if (defining == walk->defining_count) {
        for (size_t i = 0; i < walk->defining_count; i++)
            NCREF_TRY(add_reply(walk, &requests[i], path, walk->documents[i], err));
        return NC_NOERR;
    }
    NCREF_TRY(add_reply(walk, &requests[defining], path, walk->documents[defining], err));
    for (size_t i = walk->defining_count; i < walk->document_count; i++)
        NCREF_TRY(add_reply(walk, &requests[i], path, walk->documents[i], err));
    const struct ncref_node *node = ncref_map_get(&walk->store->nodes, path);
    ncref_json_free(ncref_take_consolidated_v3(node->metadata));
    return NC_NOERR;
}

static int add_nodes(struct walk *walk, const char *const *paths, size_t count,
                     struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    size_t each = walk->document_count;
    int status = NC_NOERR;
    for (size_t i = 0; i < count * each && status == NC_NOERR; i++)
        status = ask(walk, &batch, paths[i / each], walk->documents[i % each], err);
    if (status == NC_NOERR)
        ncref_io_run(walk->store->settings, batch.requests, batch.count,
                     err); /* add_node weighs each failure */
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = add_node(walk, &batch.requests[i * each], paths[i], err);
    ncref_key_batch_reset(&batch);
    return status;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* In order of name, so that every file system and server gives the same order of variables. */
static int add_sorted(struct walk *walk, const struct ncref_map *found, struct ncref_error *err)
{
    if (walk->store->nodes.count + found->count > MAX_NODES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the store has more than the limit of %d folders",
                          MAX_NODES);
    const char **paths = calloc(found->count + 1, sizeof *paths);
    if (!paths)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < found->count; i++)
        paths[i] = found->entries[i].key;
    qsort(paths, found->count, sizeof *paths, compare_paths);
    int status = NC_NOERR;
    for (size_t i = 0; i < found->count && status == NC_NOERR; i += NODES_AT_ONCE)
        status = add_nodes(walk, paths + i, ncref_min(NODES_AT_ONCE, found->count - i), err);
    free(paths);
    return status;
}

/* Adds the paths of the consolidated metadata that lie in one of the groups from `first` on. */
static int find_consolidated(const struct walk *walk, size_t first, struct ncref_map *found,
                             struct ncref_error *err)
{
    const struct ncref_map *nodes = &walk->store->nodes;
    for (size_t i = 1; walk->consolidated && i < walk->consolidated->nodes.count; i++) {
        const char *path = ncref_store_node_at(walk->consolidated, i)->path;
        const char *slash = strrchr(path, '/');
        const struct ncref_map_entry *parent =
            ncref_map_find(nodes, path, slash ? (size_t)(slash - path) : 0);
        if (parent && parent >= nodes->entries + first && !ncref_map_add(found, path, strlen(path)))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

/* Adds the children of the groups from `first` on. */
static int add_level(struct walk *walk, size_t first, struct ncref_error *err)
{
    struct ncref_map found = {0};
    int status = find_consolidated(walk, first, &found, err);
    for (size_t i = first; i < walk->store->nodes.count && status == NC_NOERR; i++) {
        const struct ncref_node *node = ncref_store_node_at(walk->store, i);
        if (!node->array)
            status = ncref_zarr_children(walk->store, node, &found, err);
        bool is_unlisted = status == NCREF_EMISSING || status == NCREF_EDENIED;
        if (is_unlisted && walk->consolidated && walk->store->version->time.medium != NCREF_ON_DISK)
            status = NC_NOERR;
    }
    if (status == NC_NOERR)
        status = add_sorted(walk, &found, err);
    ncref_map_reset(&found, NULL);
    return status;
}

static int add_root_attributes(struct walk *walk, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = ask(walk, &batch, "", ".zattrs", err);
    if (status == NC_NOERR)
        ncref_io_run(walk->store->settings, batch.requests, 1,
                     err); /* add_reply weighs a failure */
    if (status == NC_NOERR)
        status = add_reply(walk, batch.requests, "", ".zattrs", err);
    ncref_key_batch_reset(&batch);
    return status;
}

int ncref_zarr_walk(struct ncref_store *store, int zarr_format,
                    const struct ncref_store *consolidated, struct ncref_error *err)
{
    static const char *const v2[] = {".zarray", ".zgroup", ".zattrs"};
    static const char *const v3[] = {"zarr.json"};
    struct walk walk = zarr_format == 2 ? (struct walk){store, consolidated, v2, 3, 2, {0}}
                                        : (struct walk){store, consolidated, v3, 1, 1, {0}};
    int status = zarr_format == 2 ? add_root_attributes(&walk, err) : NC_NOERR;
    for (size_t first = 0; first < store->nodes.count && status == NC_NOERR;) {
        size_t end = store->nodes.count;
        status = add_level(&walk, first, err);
        first = end;
    }
    ncref_buf_reset(&walk.key);
    return status == NC_NOERR && !consolidated ? ncref_zarr_check_children(store, err) : status;
}

/* Reads the metadata of a store that is not consolidated, a level of groups at a time. A group's
 * children come from a listing, else from NCZarr's annotations, else from a server's index page. */

#include "io/list.h"
#include "io/location.h"
#include "io/url.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/root.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

#define NODES_AT_ONCE 256
#define MAX_NODES 1000000
#define MAX_INDEX_PAGE_BYTES (64 * NCREF_MIB)

struct walk {
    struct ncref_store *store;
    const struct ncref_store *consolidated;
    /* The documents that a node may have. Those that make it a node come first. */
    const char *const *documents;
    size_t document_count;
    size_t defining_count;

    const struct ncref_node *group; /* whose children are being sought */
    struct ncref_map found;         /* its keys are the paths of the next level's folders */
};

static int add_child(struct walk *walk, const char *name, struct ncref_error *err)
{
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strchr(name, '/') ||
        strcmp(name, ".zmetadata") == 0 || ncref_key_is_metadata(name, strlen(name)))
        return NC_NOERR;
    char *path = ncref_key_in(walk->group->path, name);
    bool is_added = path && ncref_map_add(&walk->found, path, strlen(path));
    free(path);
    return is_added ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int add_listed(void *walk, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    return entry->is_folder ? add_child(walk, entry->name, err) : NC_NOERR;
}

static int add_annotated(struct walk *walk, const struct ncref_item *annotation,
                         struct ncref_error *err)
{
    static const char *const lists[] = {"arrays", "vars", "groups"};
    const struct ncref_item *name;
    for (size_t i = 0; i < NCREF_COUNT_OF(lists); i++)
        NCREF_JSON_EACH (name, ncref_json_member(annotation, lists[i]))
            if (ncref_json_is_string(name))
                NCREF_TRY(add_child(walk, name->text, err));
    return NC_NOERR;
}

/* The last part of a link's path, as plain text. */
static void name_from_link(struct ncref_slice link, struct ncref_buf *name)
{
    link = ncref_slice_take(&link, '?');
    link.size -= link.size > 0 && link.start[link.size - 1] == '/';
    const char *end = link.start + link.size;
    const char *slash = memrchr(link.start, '/', link.size);
    ncref_buf_truncate(name, 0);
    for (const char *at = slash ? slash + 1 : link.start; at < end;) {
        const char *entity = memmem(at, (size_t)(end - at), "&amp;", strlen("&amp;"));
        ncref_url_unescape((struct ncref_slice){at, (size_t)((entity ? entity + 1 : end) - at)},
                           name);
        at = entity ? entity + strlen("&amp;") : end;
    }
}

static int fail_unlisted(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EMISSING,
                      "the store has no consolidated metadata, and the server does not list its "
                      "folders; consolidate it, or name it by its bucket (s3://, gs://)");
}

/* A link to anything but a child does no harm, since it has no metadata below this group. */
static int add_linked(struct walk *walk, const char *folder, struct ncref_error *err)
{
    static const char opening[] = "href=\"";
    struct ncref_request page = {.location = folder,
                                 .span = NCREF_SPAN_WHOLE,
                                 .length = MAX_INDEX_PAGE_BYTES,
                                 .flags = NCREF_MAY_BE_ABSENT | NCREF_MAY_BE_PAGE};
    int status = ncref_io_run(walk->store->settings, &page, 1, err);
    if (status == NCREF_EDENIED || page.outcome == NCREF_GOT_ABSENT)
        status = fail_unlisted(err);
    struct ncref_buf name = {0};
    struct ncref_slice rest = {(const char *)page.body.data, page.body.size};
    while (status == NC_NOERR && rest.size > 0) {
        bool is_link = ncref_slice_starts_with(rest, opening);
        size_t step = is_link ? strlen(opening) : 1;
        rest = (struct ncref_slice){rest.start + step, rest.size - step};
        if (!is_link)
            continue;
        name_from_link(ncref_slice_take(&rest, '"'), &name);
        status = name.failed ? NCREF_FAIL_MEMORY(err)
                             : add_child(walk, name.size > 0 ? name.data : "", err);
    }
    ncref_buf_reset(&name);
    ncref_block_reset(&page.body);
    return status;
}

static int find_children(struct walk *walk, struct ncref_error *err)
{
    const struct ncref_store *store = walk->store;
    const struct ncref_item *annotation = ncref_annotation(walk->group, NCREF_NCZARR_GROUP);
    bool can_list = ncref_io_can_list(store->location);
    if (annotation && !can_list)
        return add_annotated(walk, annotation, err);
    char *key = ncref_key_in(walk->group->path, "");
    char *folder = NULL;
    int status =
        key ? ncref_location_join(store->location, key, &folder, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = can_list ? ncref_io_list(store->settings, folder, "", NCREF_CHILDREN, add_listed,
                                          walk, err)
                          : add_linked(walk, folder, err);
    free(key);
    free(folder);
    return status == NCREF_EDENIED && annotation ? add_annotated(walk, annotation, err) : status;
}

static int add_reply(struct walk *walk, const struct ncref_request *request, const char *path,
                     const char *document, struct ncref_error *err)
{
    if (request->outcome == NCREF_GOT_ABSENT ||
        (walk->consolidated && ncref_may_lack_document(request)))
        return NC_NOERR;
    if (request->outcome != NCREF_GOT_BYTES)
        return ncref_error_copy(err, &request->error);
    char *key = ncref_key_in(path, document);
    int status = key ? ncref_store_add_metadata_text(walk->store, key, request->body.data,
                                                     request->body.size, err)
                     : NCREF_FAIL_MEMORY(err);
    free(key);
    NCREF_TRY(status);
    ncref_version_note_document(ncref_map_get(&walk->store->nodes, path),
                                strcmp(document, ".zattrs") == 0, request);
    return NC_NOERR;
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
        status = ncref_ask_for_document(&batch, walk->store->location, paths[i / each],
                                        walk->documents[i % each], err);
    if (status == NC_NOERR) /* add_node judges each failure */
        ncref_io_run(walk->store->settings, batch.requests, batch.count, err);
    for (size_t i = 0; i < batch.count && status == NC_NOERR; i += each)
        status = add_node(walk, &batch.requests[i], paths[i / each], err);
    ncref_key_batch_reset(&batch);
    return status;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* In order of name, so that every file system and server gives the same order of variables. */
static int add_found(struct walk *walk, struct ncref_error *err)
{
    const struct ncref_map *found = &walk->found;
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

/* Adds the children of the groups from `first` on. Consolidated metadata says where else to look.
 */
static int add_level(struct walk *walk, size_t first, struct ncref_error *err)
{
    const struct ncref_map *nodes = &walk->store->nodes;
    for (size_t i = 1; walk->consolidated && i < walk->consolidated->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(walk->consolidated, i);
        const struct ncref_map_entry *parent =
            ncref_map_find(nodes, node->parent->path, strlen(node->parent->path));
        if (parent && parent >= nodes->entries + first)
            NCREF_TRY(ncref_map_put(&walk->found, node->path, NULL, err));
    }
    bool needs_listing = !walk->consolidated || walk->store->time.medium == NCREF_ON_DISK;
    for (size_t i = first; i < nodes->count; i++) {
        walk->group = nodes->entries[i].value;
        int status = walk->group->array ? NC_NOERR : find_children(walk, err);
        if (needs_listing || (status != NCREF_EMISSING && status != NCREF_EDENIED))
            NCREF_TRY(status);
    }
    return add_found(walk, err);
}

static int add_root_attributes(struct walk *walk, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = ncref_ask_for_document(&batch, walk->store->location, "", ".zattrs", err);
    if (status == NC_NOERR) {
        ncref_io_run(walk->store->settings, batch.requests, 1, err);
        status = add_reply(walk, batch.requests, "", ".zattrs", err);
    }
    ncref_key_batch_reset(&batch);
    return status;
}

int ncref_zarr_walk(struct ncref_store *store, int zarr_format,
                    const struct ncref_store *consolidated, struct ncref_error *err)
{
    static const char *const v2[] = {".zarray", ".zgroup", ".zattrs"};
    static const char *const v3[] = {"zarr.json"};
    struct walk walk = zarr_format == 2
                           ? (struct walk){store, consolidated, v2, 3, .defining_count = 2}
                           : (struct walk){store, consolidated, v3, 1, .defining_count = 1};
    int status = zarr_format == 2 ? add_root_attributes(&walk, err) : NC_NOERR;
    for (size_t first = 0; first < store->nodes.count && status == NC_NOERR;) {
        size_t end = store->nodes.count;
        status = add_level(&walk, first, err);
        ncref_map_reset(&walk.found, NULL);
        first = end;
    }
    NCREF_TRY(status);
    /* An index page that gives the root no children is more likely about something else. */
    const struct ncref_node *root = ncref_store_node_at(store, 0);
    bool is_from_page = !root->array && !ncref_io_can_list(store->location) &&
                        !ncref_annotation(root, NCREF_NCZARR_GROUP);
    return is_from_page && !consolidated && store->nodes.count == 1 ? fail_unlisted(err) : NC_NOERR;
}

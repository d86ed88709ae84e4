#include "write/destination/inventory.h"

#include "io/local/folder.h"
#include "io/location.h"
#include "io/write.h"
#include "model/batch.h"
#include "sources/zarr/store.h"
#include "write/destination/lock.h"
#include "write/destination/marker.h"

#include <fnmatch.h>
#include <stdlib.h>

#define DOCUMENTS_AT_ONCE 64
#define DELETIONS_AT_ONCE 16384
#define MOST_LISTINGS 8

struct node {
    bool is_in_marker;
    bool is_array;
    struct ncref_layout *array; /* null unless its metadata tells its keys */
};

static void free_node(void *node)
{
    if (node)
        ncref_layout_free(((struct node *)node)->array);
    free(node);
}

static struct node *add_node(struct ncref_inventory *inventory, const char *path, size_t size)
{
    struct ncref_map_entry *entry = ncref_map_add(&inventory->nodes, path, size);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof(struct node));
    return entry ? entry->value : NULL;
}

static bool is_bookkeeping(const char *key)
{
    return strcmp(key, NCREF_COPY_MARKER) == 0 || ncref_key_is_lock(key) ||
           fnmatch(NCREF_STAGING_NAME "/*", key, 0) == 0;
}

static bool is_document(const char *key)
{
    return (ncref_key_opens_store(key) || strcmp(ncref_key_leaf(key), ".zattrs") == 0) &&
           !is_bookkeeping(key);
}

/* `document` is null if it is damaged, which is a good reason to replace a store. It may then have
 * been an array's. */
static int add_document(struct ncref_inventory *inventory, const char *key,
                        const struct ncref_item *document, struct ncref_error *err)
{
    ncref_members_read(&inventory->members, key, document);
    if (!ncref_key_makes_node(key))
        return NC_NOERR;
    struct node *node = add_node(inventory, key, ncref_key_folder_size(key));
    if (!node)
        return NCREF_FAIL_MEMORY(err);
    if (node->array || strcmp(ncref_key_leaf(key), ".zgroup") == 0 ||
        (document && !ncref_json_member(document, "shape")))
        return NC_NOERR;
    node->is_array = true;
    struct ncref_layout *array = NULL;
    struct ncref_error ignored;
    if (document && ncref_array_parse(document, &array, &ignored) == NC_NOERR) {
        if (array->unreadable)
            ncref_layout_free(array);
        else
            node->array = array;
    }
    return NC_NOERR;
}

static int read_documents(struct ncref_inventory *inventory, size_t first, struct ncref_error *err)
{
    char *const *keys = inventory->documents.keys + first;
    size_t count = ncref_min(inventory->documents.count - first, DOCUMENTS_AT_ONCE);
    struct ncref_key_batch batch = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = ncref_key_batch_add(&batch, inventory->folder.location, keys[i],
                                     &ncref_document_request, err);
    if (status == NC_NOERR)
        status = ncref_io_run(inventory->folder.settings, batch.requests, count, err);
    for (size_t i = 0; i < count && status == NC_NOERR; i++) {
        struct ncref_item *document = NULL;
        status = ncref_reply_parse(&batch.requests[i], &document, err);
        if (status == NC_NOERR && batch.requests[i].outcome == NCREF_GOT_BYTES)
            status = add_document(inventory, keys[i], document, err);
        ncref_json_free(document);
    }
    ncref_key_batch_reset(&batch);
    return status;
}

/* What writers and file managers leave anywhere. zarr-python's drafts end in a UUID. */
static bool is_litter(const char *leaf)
{
    enum { UUID_DIGITS = 32 };
    const char *suffix = strrchr(leaf, '.');
    bool is_draft = suffix && strcmp(suffix, ".partial") == 0 && suffix - leaf > UUID_DIGITS &&
                    suffix[-UUID_DIGITS - 1] == '.' &&
                    strspn(suffix - UUID_DIGITS, "0123456789abcdef") == UUID_DIGITS;
    return is_draft || ncref_name_is_temporary(leaf) || strcmp(leaf, ".DS_Store") == 0;
}

static bool is_metadata(const char *name)
{
    return fnmatch("@(zarr.json|.z@(group|array|attrs|metadata)|.ncz@(arr|group|array|attr|var))",
                   name, FNM_EXTMATCH) == 0;
}

static bool is_chunk(const struct node *node, const char *name)
{
    uint64_t object = 0;
    if (node->array)
        return ncref_key_find_object(node->array, name, &object);
    return node->is_array && ncref_key_is_like_chunk(name);
}

bool ncref_inventory_has(const void *inventory, const char *key)
{
    const char *name = NULL;
    const struct node *node =
        ncref_key_find_folder(&((const struct ncref_inventory *)inventory)->nodes, key, &name);
    return !is_bookkeeping(key) && ((node && (is_chunk(node, name) || is_metadata(name))) ||
                                    is_litter(ncref_key_leaf(key)) ||
                                    fnmatch(NCREF_STAMP_PREFIX "*", key, FNM_PATHNAME) == 0);
}

static int refuse(const struct ncref_inventory *inventory, const char *name, const char *what,
                  struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s holds %s, which is %s, so it is left alone; move or delete that first",
                      ncref_location_shown(inventory->folder.location).text, name, what);
}

static int check_file(void *inventory, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    bool is_own = is_bookkeeping(entry->name) || ncref_inventory_has(inventory, entry->name);
    return is_own ? NC_NOERR : refuse(inventory, entry->name, "no part of its Zarr store", err);
}

static bool has(const struct ncref_map *set, const char *path)
{
    return ncref_map_find(set, path, strlen(path)) != NULL;
}

static bool is_listed(const struct ncref_inventory *inventory, const char *path, bool is_array)
{
    const struct ncref_members *members = &inventory->members;
    size_t parent_size = ncref_key_folder_size(path);
    const struct ncref_map_entry *parent = ncref_map_find(&inventory->nodes, path, parent_size);
    if (!parent || ((const struct node *)parent->value)->array || fnmatch("*.zarr", path, 0) == 0)
        return false;
    /* xarray adds variables without annotating them. A group that only the consolidated metadata
     * lists is more likely a store that was there when someone consolidated again. */
    if (ncref_map_find(&members->annotated, path, parent_size))
        return has(&members->in_annotation, path) ||
               (is_array && has(&members->in_consolidated, path));
    if (members->is_consolidated)
        return has(&members->in_consolidated, path);
    /* A store without any list has all its arrays, and those groups that the new store has too. */
    return is_array || has(&inventory->replacement->groups, path);
}

static int check_nodes(const struct ncref_inventory *inventory, struct ncref_error *err)
{
    if (inventory->members.failed)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < inventory->nodes.count; i++) {
        const char *path = inventory->nodes.entries[i].key;
        const struct node *node = inventory->nodes.entries[i].value;
        if (*path && has(&inventory->members.roots, path))
            return refuse(inventory, path, "a store of its own", err);
        if (*path && !node->is_in_marker && !is_listed(inventory, path, node->is_array))
            return refuse(inventory, path,
                          "not listed in its metadata and may be a store of its own", err);
    }
    return NC_NOERR;
}

int ncref_inventory_take(struct ncref_inventory *inventory, struct ncref_folder folder,
                         const struct ncref_item *marker, const struct ncref_output *replacement,
                         struct ncref_error *err)
{
    const struct ncref_item *marked = ncref_marker_nodes(marker);
    /* Like consolidated metadata, a marker lists all groups and arrays. */
    *inventory = (struct ncref_inventory){
        .folder = folder, .replacement = replacement, .members.is_consolidated = marked != NULL};
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, marked) {
        struct node *node = add_node(inventory, item->name, strlen(item->name));
        if (!node)
            return NCREF_FAIL_MEMORY(err);
        *node = (struct node){.is_in_marker = true, .is_array = ncref_json_is_true(item)};
    }
    NCREF_TRY(ncref_keys_list(&inventory->documents, folder, NCREF_DESCENDANTS, is_document, err));
    for (size_t first = 0; first < inventory->documents.count; first += DOCUMENTS_AT_ONCE)
        NCREF_TRY(read_documents(inventory, first, err));
    NCREF_TRY(check_nodes(inventory, err));
    return ncref_io_list(folder.settings, folder.location, NCREF_DESCENDANTS, check_file, inventory,
                         err);
}

void ncref_inventory_reset(struct ncref_inventory *inventory)
{
    ncref_keys_reset(&inventory->documents);
    ncref_map_reset(&inventory->nodes, free_node);
    ncref_members_reset(&inventory->members);
}

/* Attributes alone open nothing, and go with the chunks. */
static int delete_metadata(const struct ncref_keys *documents, struct ncref_folder folder,
                           struct ncref_error *err)
{
    for (size_t depth = 1, deepest = 1; depth <= deepest; depth++) {
        struct ncref_keys level = {0};
        int status = NC_NOERR;
        for (size_t i = 0; i < documents->count && status == NC_NOERR; i++) {
            const char *key = documents->keys[i];
            deepest = ncref_max(deepest, ncref_key_depth(key));
            if (ncref_key_depth(key) == depth && ncref_key_opens_store(key))
                status = ncref_keys_add(&level, key, err);
        }
        NCREF_TRY(ncref_keys_delete(&level, folder, status, err));
    }
    return NC_NOERR;
}

struct deletion {
    const struct ncref_inventory *inventory;
    struct ncref_folder folder;
    struct ncref_keys keys;
    bool has_found;
};

static int delete_if_own(void *context, const struct ncref_folder_entry *entry,
                         struct ncref_error *err)
{
    struct deletion *deletion = context;
    if (!ncref_inventory_has(deletion->inventory, entry->name))
        return NC_NOERR;
    deletion->has_found = true;
    NCREF_TRY(ncref_keys_add(&deletion->keys, entry->name, err));
    return deletion->keys.count < DELETIONS_AT_ONCE
               ? NC_NOERR
               : ncref_keys_delete(&deletion->keys, deletion->folder, NC_NOERR, err);
}

int ncref_inventory_delete(const struct ncref_inventory *inventory, struct ncref_folder folder,
                           struct ncref_error *err)
{
    struct ncref_item *nodes = ncref_json_new_object();
    for (size_t i = 0; i < inventory->nodes.count; i++) {
        const struct ncref_map_entry *entry = &inventory->nodes.entries[i];
        const struct node *node = entry->value;
        nodes = ncref_json_with(nodes, entry->key, ncref_json_new_bool(node->is_array));
    }
    NCREF_TRY(ncref_marker_write(folder, nodes, NULL, err));
    NCREF_TRY(delete_metadata(&inventory->documents, folder, err));

    /* A listing need not be exact while its entries vanish, so it is repeated until it is empty. */
    for (int listings = 0; listings < MOST_LISTINGS; listings++) {
        struct deletion deletion = {.inventory = inventory, .folder = folder};
        int status = ncref_io_list(folder.settings, folder.location, NCREF_DESCENDANTS,
                                   delete_if_own, &deletion, err);
        NCREF_TRY(ncref_keys_delete(&deletion.keys, folder, status, err));
        if (deletion.has_found)
            continue;
        if (ncref_location_is_local(folder.location))
            ncref_folder_prune(folder.location);
        return NC_NOERR;
    }
    return NCREF_FAIL(err, NC_EIO, "%s does not become empty; is something else writing to it?",
                      ncref_location_shown(folder.location).text);
}

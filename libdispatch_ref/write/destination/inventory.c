/* Deleting a store, and none of the files and stores that someone put among its own.
 *
 * A name proves little: "2020.01" may be a chunk or a month's results. A file is the store's only
 * if a group or an array accounts for it. A group or an array is the store's only if nothing marks
 * it as a root, and the store lists it in its NCZarr annotations or its consolidated metadata. */
#include "write/destination/steps.h"

#include "io/local/folder.h"
#include "io/location.h"
#include "io/write.h"
#include "model/batch.h"
#include "sources/zarr/annotations.h"

#include <fnmatch.h>
#include <stdlib.h>

#define DOCUMENTS_AT_ONCE 64
#define DELETIONS_AT_ONCE 16384
#define MOST_LISTINGS 8

struct node {
    bool is_in_marker;
    bool is_array;
    bool has_grown;             /* it may have chunks that its metadata does not tell of */
    struct ncref_layout *array; /* null unless its metadata tells its keys */
};

static void free_node(void *node)
{
    if (node)
        ncref_layout_free(((struct node *)node)->array);
    free(node);
}

static struct node *add_node(struct ncref_inventory *inventory, const char *path)
{
    return ncref_map_obtain(&inventory->nodes, path, strlen(path), sizeof(struct node));
}

static bool is_bookkeeping(const char *key)
{
    return ncref_key_is_lock_or_marker(key) || fnmatch(NCREF_STAGING_NAME "/*", key, 0) == 0;
}

static bool is_document(const char *key)
{
    return (ncref_key_level(key) > 0 || strcmp(ncref_key_leaf(key), ".zattrs") == 0) &&
           !is_bookkeeping(key);
}

/* This and the next four are false without memory. */
static bool add_path(struct ncref_map *set, const char *path)
{
    return path && ncref_map_add(set, path, strlen(path));
}

/* v2 lists the keys of documents. v3 lists paths, and a group there may list more in turn. */
static bool add_consolidated(struct ncref_inventory *inventory, const char *folder,
                             const struct ncref_item *consolidated, bool is_v2)
{
    const struct ncref_item *documents = ncref_json_member(consolidated, "metadata");
    if (!ncref_json_is_object(documents))
        return true;
    inventory->is_consolidated = true;
    bool ok = true;
    for (const struct ncref_item *item = documents->first; ok && item; item = item->next) {
        char *path = ncref_key_in(folder, item->name);
        if (path && is_v2)
            path[ncref_key_folder_size(path)] = '\0';
        ok = add_path(&inventory->in_consolidated, path) &&
             (is_v2 || add_consolidated(inventory, path,
                                        ncref_json_member(item, "consolidated_metadata"), false));
        free(path);
    }
    return ok;
}

static bool add_annotated(struct ncref_inventory *inventory, const char *folder,
                          const struct ncref_item *names)
{
    bool ok = true;
    const struct ncref_item *name;
    NCREF_JSON_EACH (name, names) {
        if (!ncref_json_is_string(name))
            continue;
        char *path = ncref_key_in(folder, name->text);
        ok &= add_path(&inventory->in_annotation, path);
        free(path);
    }
    return ok;
}

/* What a document says about which groups and arrays belong to the store. */
static bool add_members(struct ncref_inventory *inventory, const char *folder, const char *leaf,
                        const struct ncref_item *document)
{
    bool is_v2_consolidated = strcmp(leaf, ".zmetadata") == 0;
    const struct ncref_item *consolidated =
        is_v2_consolidated ? document : ncref_json_member(document, "consolidated_metadata");
    const struct ncref_item *notes =
        strcmp(leaf, "zarr.json") == 0 ? ncref_json_member(document, "attributes") : document;
    const struct ncref_item *note = ncref_json_member_in_any_case(notes, NCREF_NCZARR_GROUP);
    bool ok = *folder || add_consolidated(inventory, folder, consolidated, is_v2_consolidated);
    if (ncref_json_is_object(note))
        ok = ok && add_path(&inventory->annotated, folder) &&
             add_annotated(inventory, folder, ncref_annotation_member(note, "arrays", "vars")) &&
             add_annotated(inventory, folder, ncref_json_member(note, "groups"));
    if (is_v2_consolidated || ncref_json_count(ncref_json_member(consolidated, "metadata")) > 0 ||
        ncref_json_member_in_any_case(notes, NCREF_NCZARR_SUPERBLOCK))
        ok = ok && add_path(&inventory->roots, folder);
    return ok;
}

/* A damaged document is a good reason to replace a store. It may have been an array's. */
static bool add_metadata(struct node *node, const char *leaf, const struct ncref_item *document)
{
    if (!node || node->array || strcmp(leaf, ".zgroup") == 0 ||
        (document && !ncref_json_member(document, "shape")))
        return node != NULL;
    node->is_array = true;
    struct ncref_error ignored;
    if (document && ncref_array_parse(document, &node->array, &ignored) == NC_NOERR &&
        node->array->unreadable) {
        ncref_layout_free(node->array);
        node->array = NULL;
    }
    return true;
}

bool ncref_inventory_add(struct ncref_inventory *inventory, const char *key,
                         const struct ncref_item *document)
{
    const char *leaf = ncref_key_leaf(key);
    char *folder = strndup(key, ncref_key_folder_size(key));
    bool ok =
        folder && add_members(inventory, folder, leaf, document) &&
        (!ncref_key_makes_node(key) || add_metadata(add_node(inventory, folder), leaf, document));
    free(folder);
    return ok;
}

static int read_documents(struct ncref_inventory *inventory, size_t first, struct ncref_error *err)
{
    const struct ncref_map_entry *keys = inventory->documents.entries + first;
    size_t count = ncref_min(inventory->documents.count - first, DOCUMENTS_AT_ONCE);
    struct ncref_key_batch batch = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = ncref_key_batch_add(&batch, inventory->folder.location, keys[i].key,
                                     &ncref_document_request, err);
    if (status == NC_NOERR)
        status = ncref_io_run(inventory->folder.settings, batch.requests, count, err);
    for (size_t i = 0; i < count && status == NC_NOERR; i++) {
        struct ncref_item *document = NULL;
        status = ncref_reply_parse(&batch.requests[i], &document, err);
        if (status == NC_NOERR && batch.requests[i].outcome == NCREF_GOT_BYTES &&
            !ncref_inventory_add(inventory, keys[i].key, document))
            status = NCREF_FAIL_MEMORY(err);
        ncref_json_free(document);
    }
    ncref_key_batch_reset(&batch);
    return status;
}

/* What writers and file managers leave anywhere. zarr-python's drafts end in a UUID. */
static bool is_stray_file(const char *leaf)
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
    if (node->array && !node->has_grown)
        return ncref_key_find_object(node->array, name, &object);
    return node->is_array && ncref_key_is_like_chunk(name);
}

bool ncref_inventory_has(const void *inventory, const char *key)
{
    const char *name = NULL;
    const struct node *node =
        ncref_key_find_folder(&((const struct ncref_inventory *)inventory)->nodes, key, &name);
    return !is_bookkeeping(key) && ((node && (is_chunk(node, name) || is_metadata(name))) ||
                                    is_stray_file(ncref_key_leaf(key)) ||
                                    fnmatch(NCREF_CHECKPOINT_PREFIX "*", key, FNM_PATHNAME) == 0);
}

static int refuse(const struct ncref_inventory *inventory, const char *name, const char *what,
                  struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s holds %s, which is %s, so it is left alone; move or delete that first",
                      ncref_location_shown(inventory->folder.location).text, name, what);
}

/* A killed program's chunks may lie in arrays that have no metadata yet. False without memory. */
static bool add_array_of(struct ncref_inventory *inventory, const char *key)
{
    const char *name = strrchr(key, 'c');
    if (!name || name == key || name[-1] != '/' || !ncref_key_is_like_chunk(name))
        return true;
    struct node *node =
        ncref_map_obtain(&inventory->nodes, key, (size_t)(name - 1 - key), sizeof *node);
    if (node)
        node->is_array = node->has_grown = true;
    return node != NULL;
}

static int check_file(void *context, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    struct ncref_inventory *inventory = context;
    if (inventory->grows && !is_bookkeeping(entry->name) && !add_array_of(inventory, entry->name))
        return NCREF_FAIL_MEMORY(err);
    bool is_own = is_bookkeeping(entry->name) || ncref_inventory_has(inventory, entry->name);
    return is_own ? NC_NOERR : refuse(inventory, entry->name, "no part of its Zarr store", err);
}

static bool has(const struct ncref_map *set, const char *path)
{
    return ncref_map_find(set, path, strlen(path)) != NULL;
}

static bool is_listed(const struct ncref_inventory *inventory, const char *path, bool is_array,
                      const struct ncref_output *replacement)
{
    size_t parent_size = ncref_key_folder_size(path);
    const struct ncref_map_entry *parent = ncref_map_find(&inventory->nodes, path, parent_size);
    if (!parent || ((const struct node *)parent->value)->array || fnmatch("*.zarr", path, 0) == 0)
        return false;
    /* xarray adds variables without annotating them. A group that only the consolidated metadata
     * lists is more likely a store that was there when someone consolidated again. */
    if (ncref_map_find(&inventory->annotated, path, parent_size))
        return has(&inventory->in_annotation, path) ||
               (is_array && has(&inventory->in_consolidated, path));
    if (inventory->is_consolidated)
        return has(&inventory->in_consolidated, path);
    /* A store without any list has all its arrays, and those groups that the new store has too. */
    return is_array || has(&replacement->groups, path);
}

static int check_nodes(const struct ncref_inventory *inventory,
                       const struct ncref_output *replacement, struct ncref_error *err)
{
    for (size_t i = 0; i < inventory->nodes.count; i++) {
        const char *path = inventory->nodes.entries[i].key;
        const struct node *node = inventory->nodes.entries[i].value;
        if (*path && has(&inventory->roots, path))
            return refuse(inventory, path, "a store of its own", err);
        if (*path && !node->is_in_marker &&
            !is_listed(inventory, path, node->is_array, replacement))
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
    inventory->folder = folder;
    inventory->grows = ncref_marker_grows(marker);
    inventory->is_consolidated = marked != NULL; /* a marker too lists all groups and arrays */
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, marked) {
        struct node *node = add_node(inventory, item->name);
        if (!node)
            return NCREF_FAIL_MEMORY(err);
        *node = (struct node){.is_in_marker = true, .is_array = ncref_json_is_true(item)};
    }
    NCREF_TRY(ncref_keys_list(&inventory->documents, folder, NCREF_DESCENDANTS, is_document, err));
    for (size_t first = 0; first < inventory->documents.count; first += DOCUMENTS_AT_ONCE)
        NCREF_TRY(read_documents(inventory, first, err));
    NCREF_TRY(check_nodes(inventory, replacement, err));
    return ncref_io_list(folder.settings, folder.location, "", NCREF_DESCENDANTS, check_file,
                         inventory, err);
}

void ncref_inventory_reset(struct ncref_inventory *inventory)
{
    ncref_map_reset(&inventory->documents, NULL);
    ncref_map_reset(&inventory->nodes, free_node);
    ncref_map_reset(&inventory->roots, NULL);
    ncref_map_reset(&inventory->annotated, NULL);
    ncref_map_reset(&inventory->in_annotation, NULL);
    ncref_map_reset(&inventory->in_consolidated, NULL);
}

int ncref_documents_delete(const struct ncref_map *documents, struct ncref_folder folder,
                           struct ncref_error *err)
{
    for (size_t depth = 1, deepest = 1; depth <= deepest; depth++) {
        struct ncref_map level = {0};
        int status = NC_NOERR;
        for (size_t i = 0; i < documents->count && status == NC_NOERR; i++) {
            const char *key = documents->entries[i].key;
            deepest = ncref_max(deepest, ncref_key_level(key));
            if (ncref_key_level(key) == depth)
                status = ncref_map_put(&level, key, NULL, err);
        }
        NCREF_TRY(ncref_keys_delete(&level, folder, status, err));
    }
    return NC_NOERR;
}

struct deletion {
    const struct ncref_inventory *inventory;
    struct ncref_folder folder;
    struct ncref_map keys;
    bool has_found;
};

static int delete_if_own(void *context, const struct ncref_folder_entry *entry,
                         struct ncref_error *err)
{
    struct deletion *deletion = context;
    if (!ncref_inventory_has(deletion->inventory, entry->name))
        return NC_NOERR;
    deletion->has_found = true;
    NCREF_TRY(ncref_map_put(&deletion->keys, entry->name, NULL, err));
    return deletion->keys.count < DELETIONS_AT_ONCE
               ? NC_NOERR
               : ncref_keys_delete(&deletion->keys, deletion->folder, NC_NOERR, err);
}

/* This marker lets a later copy finish the deletion. */
static int mark_deletion(const struct ncref_inventory *inventory, struct ncref_folder folder,
                         struct ncref_error *err)
{
    struct ncref_item *nodes = ncref_json_new_object();
    for (size_t i = 0; i < inventory->nodes.count; i++) {
        const struct ncref_map_entry *entry = &inventory->nodes.entries[i];
        const struct node *node = entry->value;
        nodes = ncref_json_with(nodes, entry->key, ncref_json_new_bool(node->is_array));
    }
    return ncref_marker_write(folder, nodes, inventory->grows, err);
}

int ncref_inventory_delete(const struct ncref_inventory *inventory, struct ncref_folder folder,
                           struct ncref_error *err)
{
    /* What a program never showed is known by its own marker, and a full disk takes no other. */
    if (!inventory->grows || inventory->documents.count > 0)
        NCREF_TRY(mark_deletion(inventory, folder, err));
    NCREF_TRY(ncref_documents_delete(&inventory->documents, folder, err));

    /* A listing need not be exact while its entries vanish, so it is repeated until it is empty. */
    for (int listings = 0; listings < MOST_LISTINGS; listings++) {
        struct deletion deletion = {.inventory = inventory, .folder = folder};
        int status = ncref_io_list(folder.settings, folder.location, "", NCREF_DESCENDANTS,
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

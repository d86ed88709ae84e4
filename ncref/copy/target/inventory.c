#include "copy/target/inventory.h"

#include "base/checked.h"
#include "copy/target/files.h"
#include "copy/target/keys.h"
#include "copy/target/marker.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "refs/store.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct node {
    bool is_vouched_for;
    bool is_array;
    struct ncref_array *array; /* null unless its metadata tells its keys */
};

struct inventory {
    const char *target;
    struct ncref_map nodes; /* by path */
    struct ncref_keys documents;
};

static void free_node(void *node)
{
    if (node)
        ncref_array_free(((struct node *)node)->array);
    free(node);
}

static struct node *add_node(struct inventory *inventory, const char *path, size_t size)
{
    struct ncref_map_entry *entry = ncref_map_add(&inventory->nodes, path, size);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof(struct node));
    return entry ? entry->value : NULL;
}

static size_t folder_size(const char *key)
{
    size_t size = (size_t)(ncref_key_leaf(key) - key);
    return size > 0 ? size - 1 : 0;
}

static int find_document(void *documents, const struct ncref_folder_entry *entry,
                         struct ncref_error *err)
{
    return ncref_key_makes_node(entry->name) ? ncref_keys_add(documents, entry->name, err)
                                             : NC_NOERR;
}

/* A damaged document is a good reason to replace a store, and may have been an array's. */
static int add_document(void *context, const char *key, const struct ncref_item *document,
                        struct ncref_error *err)
{
    struct node *node = add_node(context, key, folder_size(key));
    if (!node)
        return NCREF_FAIL_MEMORY(err);
    if (node->array || strcmp(ncref_key_leaf(key), ".zgroup") == 0 ||
        (document && !ncref_json_member(document, "shape")))
        return NC_NOERR;
    node->is_array = true;
    struct ncref_array *array = NULL;
    struct ncref_error ignored;
    if (document && ncref_array_parse(document, &array, &ignored) == NC_NOERR) {
        if (array->unreadable)
            ncref_array_free(array);
        else
            node->array = array;
    }
    return NC_NOERR;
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
    static const char *const others[] = {".zmetadata", ".nczarr",  ".nczgroup",
                                         ".nczarray",  ".nczattr", ".nczvar"};
    bool is_found = !strchr(name, '/') && ncref_key_is_metadata(name, strlen(name));
    for (size_t i = 0; i < NCREF_COUNT_OF(others); i++)
        is_found |= strcmp(name, others[i]) == 0;
    return is_found;
}

static bool is_chunk(const struct node *node, const char *name)
{
    uint64_t object = 0;
    if (node->array)
        return ncref_key_find_object(node->array, name, &object);
    return node->is_array && ncref_key_is_like_chunk(name);
}

static int refuse(const struct inventory *inventory, const char *name, const char *what,
                  struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s holds %s, which is %s, so it is left alone; move or delete that first",
                      ncref_location_shown(inventory->target).text, name, what);
}

static int check_file(void *context, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    const struct inventory *inventory = context;
    const char *name = NULL;
    const struct ncref_map_entry *folder =
        ncref_key_find_folder(&inventory->nodes, entry->name, &name);
    bool is_own = is_litter(ncref_key_leaf(entry->name)) ||
                  fnmatch(NCREF_COPY_MARKER "*", entry->name, FNM_PATHNAME) == 0 ||
                  (folder && (is_metadata(name) || is_chunk(folder->value, name)));
    return is_own ? NC_NOERR : refuse(inventory, entry->name, "no part of its Zarr store", err);
}

/* Zarr takes a store that was put into another for a member, but whoever named it so did not. */
static int check_member(const struct inventory *inventory, const struct ncref_map_entry *entry,
                        struct ncref_error *err)
{
    const char *path = entry->key;
    if (!*path || ((const struct node *)entry->value)->is_vouched_for)
        return NC_NOERR;
    const struct ncref_map_entry *parent =
        ncref_map_find(&inventory->nodes, path, folder_size(path));
    bool is_member =
        parent && !((const struct node *)parent->value)->array && fnmatch("*.zarr", path, 0) != 0;
    return is_member ? NC_NOERR : refuse(inventory, path, "a store of its own", err);
}

static int take_stock(struct inventory *inventory, struct ncref_item *nodes,
                      struct ncref_error *err)
{
    const struct ncref_item *known;
    NCREF_JSON_EACH (known, nodes) {
        struct node *node = add_node(inventory, known->name, strlen(known->name));
        if (!node)
            return NCREF_FAIL_MEMORY(err);
        *node = (struct node){.is_vouched_for = true, .is_array = ncref_json_is_true(known)};
    }
    const char *target = inventory->target;
    NCREF_TRY(ncref_io_list(target, NCREF_DESCENDANTS, find_document, &inventory->documents, err));
    NCREF_TRY(ncref_keys_read_json(&inventory->documents, add_document, inventory, err));
    for (size_t i = 0; i < inventory->nodes.count; i++) {
        const struct ncref_map_entry *entry = &inventory->nodes.entries[i];
        const struct node *node = entry->value;
        NCREF_TRY(check_member(inventory, entry, err));
        if (!node->is_vouched_for && !ncref_json_put_bool(nodes, entry->key, node->is_array))
            return NCREF_FAIL_MEMORY(err);
    }
    return ncref_io_list(target, NCREF_DESCENDANTS, check_file, inventory, err);
}

int ncref_inventory_check(const char *target, struct ncref_item *nodes, struct ncref_error *err)
{
    struct inventory inventory = {.target = target, .documents.folder = target};
    int status = take_stock(&inventory, nodes, err);
    ncref_keys_forget(&inventory.documents);
    ncref_map_reset(&inventory.nodes, free_node);
    return status;
}

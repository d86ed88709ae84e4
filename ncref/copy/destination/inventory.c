#include "copy/destination/inventory.h"

#include "base/checked.h"
#include "copy/destination/files.h"
#include "copy/destination/keys.h"
#include "copy/destination/lock.h"
#include "copy/destination/marker.h"
#include "copy/destination/members.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "sources/zarr/store.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct node {
    bool is_vouched_for;
    bool is_array;
    struct ncref_layout *array; /* null unless its metadata tells its keys */
};

struct ncref_inventory {
    const char *destination;
    struct ncref_map nodes; /* by path */
    struct ncref_keys documents;
    struct ncref_members members;
    struct ncref_item *kinds; /* see ncref_inventory_nodes */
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
           strncmp(key, NCREF_STAGING_NAME "/", strlen(NCREF_STAGING_NAME "/")) == 0;
}

static int find_document(void *documents, const struct ncref_folder_entry *entry,
                         struct ncref_error *err)
{
    bool is_document =
        ncref_key_opens_store(entry->name) || strcmp(ncref_key_leaf(entry->name), ".zattrs") == 0;
    return is_document && !is_bookkeeping(entry->name) ? ncref_keys_add(documents, entry->name, err)
                                                       : NC_NOERR;
}

/* A damaged document is a good reason to replace a store, and may have been an array's. */
static int add_document(void *context, const char *key, const struct ncref_item *document,
                        struct ncref_error *err)
{
    struct ncref_inventory *inventory = context;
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

static int refuse(const struct ncref_inventory *inventory, const char *name, const char *what,
                  struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s holds %s, which is %s, so it is left alone; move or delete that first",
                      ncref_location_shown(inventory->destination).text, name, what);
}

bool ncref_inventory_has(const struct ncref_inventory *inventory, const char *key)
{
    const char *name = NULL;
    const struct ncref_map_entry *folder = ncref_key_find_folder(&inventory->nodes, key, &name);
    return !is_bookkeeping(key) &&
           (is_litter(ncref_key_leaf(key)) ||
            fnmatch(NCREF_COPY_MARKER "-*", key, FNM_PATHNAME) == 0 ||
            (folder && (is_metadata(name) || is_chunk(folder->value, name))));
}

static int check_file(void *inventory, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    bool is_own = is_bookkeeping(entry->name) || ncref_inventory_has(inventory, entry->name);
    return is_own ? NC_NOERR : refuse(inventory, entry->name, "no part of its Zarr store", err);
}

static int check_member(const struct ncref_inventory *inventory,
                        const struct ncref_map_entry *entry, struct ncref_error *err)
{
    const char *path = entry->key;
    const struct node *node = entry->value;
    if (!*path)
        return NC_NOERR;
    if (ncref_members_is_root(&inventory->members, path))
        return refuse(inventory, path, "a store of its own", err);
    const struct ncref_map_entry *parent =
        ncref_map_find(&inventory->nodes, path, ncref_key_folder_size(path));
    if (node->is_vouched_for || (parent && !((const struct node *)parent->value)->array &&
                                 ncref_members_lists(&inventory->members, path, node->is_array)))
        return NC_NOERR;
    return refuse(inventory, path, "not listed in its metadata and may be a store of its own", err);
}

static int start(struct ncref_inventory *inventory, const struct ncref_item *marker,
                 const struct ncref_copy_plan *plan, struct ncref_error *err)
{
    const struct ncref_item *vouched = ncref_marker_nodes(marker);
    const struct ncref_item *known;
    NCREF_JSON_EACH (known, vouched) {
        struct node *node = add_node(inventory, known->name, strlen(known->name));
        if (!node)
            return NCREF_FAIL_MEMORY(err);
        *node = (struct node){.is_vouched_for = true, .is_array = ncref_json_is_true(known)};
    }
    inventory->members.is_consolidated = vouched != NULL; /* a marker lists all that it wrote */
    for (size_t i = 0; i < plan->group_count; i++)
        ncref_members_add_planned(&inventory->members, plan->groups[i].path);
    return NC_NOERR;
}

static int check_nodes(struct ncref_inventory *inventory, struct ncref_error *err)
{
    inventory->kinds = ncref_json_new_object();
    if (!inventory->kinds || inventory->members.failed)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < inventory->nodes.count; i++) {
        const struct ncref_map_entry *entry = &inventory->nodes.entries[i];
        NCREF_TRY(check_member(inventory, entry, err));
        if (!ncref_json_put_bool(inventory->kinds, entry->key,
                                 ((const struct node *)entry->value)->is_array))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

int ncref_inventory_take(const char *folder, const struct ncref_item *marker,
                         const struct ncref_copy_plan *plan, struct ncref_inventory **inventory,
                         struct ncref_error *err)
{
    struct ncref_inventory *made = *inventory = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->destination = made->documents.folder = folder;
    NCREF_TRY(start(made, marker, plan, err));
    NCREF_TRY(ncref_io_list(ncref_settings_current(), folder, NCREF_DESCENDANTS, find_document,
                            &made->documents, err));
    NCREF_TRY(ncref_keys_read_json(&made->documents, add_document, made, err));
    NCREF_TRY(check_nodes(made, err));
    return ncref_io_list(ncref_settings_current(), folder, NCREF_DESCENDANTS, check_file, made,
                         err);
}

const struct ncref_item *ncref_inventory_nodes(const struct ncref_inventory *inventory)
{
    return inventory->kinds;
}

void ncref_inventory_free(struct ncref_inventory *inventory)
{
    if (!inventory)
        return;
    ncref_keys_forget(&inventory->documents);
    ncref_map_reset(&inventory->nodes, free_node);
    ncref_members_reset(&inventory->members);
    ncref_json_free(inventory->kinds);
    free(inventory);
}

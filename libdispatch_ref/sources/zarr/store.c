#include "sources/zarr/store.h"

#include "sources/zarr/annotations.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_PATH 64

/* The node at a path, with any groups above it added first. Null if memory ran out. */
static struct ncref_node *node_for(struct ncref_store *store, const char *path, size_t size)
{
    const struct ncref_map_entry *found = ncref_map_find(&store->nodes, path, size);
    if (found)
        return found->value;
    const char *slash = memrchr(path, '/', size);
    struct ncref_node *parent =
        size > 0 ? node_for(store, path, slash ? (size_t)(slash - path) : 0) : NULL;
    struct ncref_node *node = parent || size == 0 ? calloc(1, sizeof *node) : NULL;
    struct ncref_map_entry *entry = node ? ncref_map_add(&store->nodes, path, size) : NULL;
    if (!entry) {
        free(node);
        return NULL;
    }
    node->path = entry->key;
    node->store = store;
    node->parent = parent;
    entry->value = node;
    return node;
}

static void free_array(struct ncref_node *node)
{
    if (!node->array)
        return;
    free(node->array->refs);
    ncref_layout_free(node->array);
    ncref_memory_index_reset(&node->memory);
    node->array = NULL;
}

static void free_node(void *value)
{
    struct ncref_node *node = value;
    free_array(node);
    ncref_json_free(node->metadata);
    ncref_json_free(node->attributes);
    ncref_json_free(node->consolidated);
    free(node);
}

static void free_store(struct ncref_store *store)
{
    ncref_map_reset(&store->nodes, free_node);
    ncref_map_reset(&store->stale, NULL);
    ncref_map_reset(&store->lost, NULL);
    ncref_ref_list_reset(&store->refs);
    (store->free_state ? store->free_state : free)(store->state);
    free(store->location);
    free(store);
}

int ncref_store_new(const struct ncref_settings *settings, const char *location,
                    struct ncref_store **store, struct ncref_error *err)
{
    struct ncref_store *made = malloc(sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    *made = (struct ncref_store){
        .form = "Kerchunk JSON", .location = strdup(location), .settings = settings, .users = 1};
    if (!made->location || !node_for(made, "", 0)) {
        free_store(made);
        return NCREF_FAIL_MEMORY(err);
    }
    *store = made;
    return NC_NOERR;
}

struct ncref_store *ncref_store_retain(struct ncref_store *store)
{
    store->users++;
    return store;
}

void ncref_store_release(struct ncref_store *store)
{
    if (store && --store->users == 0)
        free_store(store);
}

char *ncref_key_in(const char *path, const char *name)
{
    return ncref_format("%s%s%s", path, *path ? "/" : "", name);
}

bool ncref_key_is_metadata(const char *key, size_t size)
{
    static const char *const names[] = {".zarray", ".zattrs", ".zgroup", "zarr.json"};
    const char *slash = memrchr(key, '/', size);
    const char *name = slash ? slash + 1 : key;
    size -= (size_t)(name - key);
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++) {
        if (size == strlen(names[i]) && memcmp(name, names[i], size) == 0)
            return true;
    }
    return false;
}

int ncref_node_parse_array(struct ncref_node *node, struct ncref_error *err)
{
    free_array(node);
    NCREF_TRY(ncref_array_parse(node->metadata, &node->array, err));
    if (!node->store->index.ops) {
        ncref_memory_index_init(&node->memory, node->path, node->array, &node->store->refs);
        return NC_NOERR;
    }
    node->index = node->store->index;
    node->index.name = node->path;
    node->index.layout = node->array;
    return NC_NOERR;
}

int ncref_node_refuse(const struct ncref_node *node, struct ncref_error *err)
{
    node->array->unreadable = malloc(sizeof *err);
    if (!node->array->unreadable)
        return NCREF_FAIL_MEMORY(err);
    *node->array->unreadable = *err;
    return NC_NOERR;
}

static void swap(struct ncref_item **a, struct ncref_item **b)
{
    struct ncref_item *first = *a;
    *a = *b;
    *b = first;
}

/* Leaves in *document what the caller has to free: itself, or the one that it replaces. */
static int add_document(struct ncref_store *store, const char *key, struct ncref_item **document,
                        struct ncref_error *err)
{
    size_t depth = 0;
    const char *name = key;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
        depth++;
    if (depth > DEEPEST_PATH)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the path has more than the limit of %d names",
                          DEEPEST_PATH);
    if (*key == '/' || strstr(key, "//"))
        return NCREF_FAIL(err, NCREF_EBROKEN, "a name in the path is empty");
    if (!ncref_json_is_object(*document))
        return NCREF_FAIL(err, NCREF_EBROKEN, "the metadata is not a JSON object");
    struct ncref_node *node = node_for(store, key, (size_t)(name - key) - (depth > 0));
    if (!node)
        return NCREF_FAIL_MEMORY(err);
    if (strcmp(name, ".zattrs") == 0) {
        swap(&node->attributes, document);
        return NC_NOERR;
    }
    const char *node_type = ncref_json_member_text(*document, "node_type");
    bool is_v3 = strcmp(name, "zarr.json") == 0;
    bool is_array = is_v3 ? node_type && strcmp(node_type, "array") == 0 : name[2] == 'a';
    if (node->array && !is_array) /* as in zarr-python, an array beats a group of its name */
        return NC_NOERR;
    swap(&node->metadata, document);
    if (is_v3) {
        ncref_json_free(node->attributes);
        node->attributes = ncref_json_take_member(node->metadata, "attributes");
    }
    if (is_array)
        return ncref_node_parse_array(node, err);
    return is_v3 ? ncref_node_check_v3(node->metadata, err) : NC_NOERR;
}

int ncref_store_add_metadata(struct ncref_store *store, const char *key,
                             struct ncref_item *document, struct ncref_error *err)
{
    int status = add_document(store, key, &document, err);
    ncref_json_free(document);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "key \"%s\"", key);
    return status;
}

int ncref_store_add_metadata_text(struct ncref_store *store, const char *key, const void *text,
                                  size_t size, struct ncref_error *err)
{
    struct ncref_item *document;
    int status = ncref_json_parse(text, size, &document, err);
    if (status == NC_NOERR)
        return ncref_store_add_metadata(store, key, document, err);
    ncref_error_prefix(err, "key \"%s\"", key);
    return status;
}

static int stop_at_target(void *absence, uint64_t chunk, const struct ncref_ref *ref,
                          struct ncref_error *err)
{
    (void)chunk, (void)err;
    *(enum ncref_absence *)absence = ncref_absence_shown_by(ref);
    return ref->kind == NCREF_REF_INLINE ? NC_NOERR : NC_EEXIST;
}

int ncref_node_find_child(const struct ncref_node *group, const char *name,
                          struct ncref_node **child, struct ncref_error *err)
{
    char *path = ncref_key_in(group->path, name ? name : "/");
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    *child = ncref_map_get(&group->store->nodes, path);
    free(path);
    return NC_NOERR;
}

int ncref_store_seal(struct ncref_store *store, struct ncref_error *err)
{
    bool is_json_set = !store->index.ops;
    for (size_t i = 0; i < store->nodes.count; i++) {
        struct ncref_node *node = ncref_store_node_at(store, i);
        ncref_memory_index_seal(&node->memory);
        if (is_json_set && node->array)
            (void)ncref_index_each_ref(&node->index, stop_at_target, &node->absence, err);
        if (store->absence == NCREF_ABSENCE_UNKNOWN)
            store->absence = node->absence;
        const struct ncref_item *kept;
        NCREF_JSON_EACH (kept, ncref_json_member(node->attributes, NCREF_MEMBER_ANNOTATIONS)) {
            struct ncref_node *child = NULL;
            NCREF_TRY(ncref_node_find_child(node, kept->name, &child, err));
            if (child && child->array)
                child->annotations = kept;
        }
    }
    if (is_json_set && store->absence == NCREF_ABSENCE_UNKNOWN)
        store->absence = NCREF_LEFT_OUT;
    return NC_NOERR;
}

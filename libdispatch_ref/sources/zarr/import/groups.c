/* Sorts a store's nodes into groups, and imports these in the order of their definition. */
#include "sources/zarr/store.h"

#include "base/json_tree.h"
#include "io/location.h"
#include "model/fingerprint.h"
#include "model/names.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/import/attrs.h"
#include "sources/zarr/import/importer.h"

#include <stdlib.h>
#include <string.h>

static void free_source(void *pointer)
{
    struct ncref_source_array *source = pointer;
    if (source && source->segments)
        ncref_layout_free(source->node.array);
    else if (source)
        ncref_json_free(source->node.metadata);
    free(source);
}

static void free_scope(void *pointer)
{
    struct ncref_scope *scope = pointer;
    if (!scope)
        return;
    ncref_map_reset(&scope->children, NULL);
    ncref_map_reset(&scope->sources, free_source);
    ncref_map_reset(&scope->taken, NULL);
    ncref_map_reset(&scope->used, NULL);
    free(scope);
}

/* A new zeroed struct that the map owns, or null without memory. */
static void *add_owned(struct ncref_map *map, const char *key, size_t size)
{
    struct ncref_map_entry *entry = ncref_map_add(map, key, strlen(key));
    if (entry)
        entry->value = calloc(1, size);
    return entry ? entry->value : NULL;
}

static int add_scope(struct ncref_importer *in, struct ncref_scope *parent, const char *name,
                     const struct ncref_node *node)
{
    struct ncref_scope *scope = add_owned(&in->scopes, node->path, sizeof *scope);
    if (!scope)
        return NCREF_FAIL_MEMORY(in->err);
    *scope = (struct ncref_scope){.node = node, .name = name, .parent = parent};
    if (!parent)
        return NC_NOERR;
    struct ncref_map_entry *entry = ncref_map_add(&parent->children, name, strlen(name));
    if (!entry || !ncref_map_add(&parent->taken, name, strlen(name)))
        return NCREF_FAIL_MEMORY(in->err);
    entry->value = scope;
    return NC_NOERR;
}

static int add_source(struct ncref_importer *in, struct ncref_scope *scope, const char *name,
                      const struct ncref_node *node, struct ncref_source_array **source)
{
    if (ncref_map_get(&scope->sources, name))
        return NCREF_FAIL(in->err, NCREF_EBROKEN, "%s is both an array and a list of segments",
                          name);
    *source = add_owned(&scope->sources, name, sizeof **source);
    if (!*source || !ncref_map_add(&scope->taken, name, strlen(name)))
        return NCREF_FAIL_MEMORY(in->err);
    (*source)->described = node;
    return NC_NOERR;
}

static int add_segmented(struct ncref_importer *in, struct ncref_scope *scope,
                         const struct ncref_node *folder, const struct ncref_item *item)
{
    struct ncref_source_array *source;
    NCREF_TRY(add_source(in, scope, item->name, NULL, &source));
    source->described = &source->node;
    source->segments = item;
    source->folder = folder->path;
    source->node.path = item->name;
    source->node.metadata = ncref_json_member(item, "array");
    source->node.attributes = ncref_json_member(item, "attributes");
    int status = ncref_array_parse(source->node.metadata, &source->node.array, in->err);
    if (status != NC_NOERR)
        ncref_error_prefix(in->err, "%s: %s", folder->path, item->name);
    return status;
}

/* A store may be a single array, which then takes the name of its folder. */
static int add_lone_array(struct ncref_importer *in, const struct ncref_node *node)
{
    static const struct ncref_node empty_root = {.path = ""};
    NCREF_TRY(add_scope(in, NULL, "", &empty_root));
    struct ncref_shown location = ncref_location_shown(in->dataset->store->location);
    char *end = location.text + strlen(location.text);
    while (end > location.text && end[-1] == '/')
        *--end = '\0';
    char *slash = strrchr(location.text, '/');
    char *name = slash ? slash + 1 : location.text;
    name[strcspn(name, ".")] = '\0';
    struct ncref_source_array *source;
    return add_source(in, in->scopes.entries[0].value, *name ? name : "array", node, &source);
}

/* A later form could give today's attributes another meaning. */
static int check_version(const struct ncref_node *node, struct ncref_error *err)
{
    if (!ncref_json_member(node->attributes, NCREF_FORM_VERSION))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EBROKEN,
                      "it has " NCREF_FORM_VERSION
                      ", so a later ncref wrote it; upgrade to read it");
}

static int sort_node(struct ncref_importer *in, const struct ncref_node *node)
{
    NCREF_TRY(check_version(node, in->err));
    if (!node->path[0])
        return node->array ? add_lone_array(in, node) : add_scope(in, NULL, "", node);
    const char *slash = strrchr(node->path, '/');
    const char *name = slash ? slash + 1 : node->path;
    const struct ncref_map_entry *parent =
        ncref_map_find(&in->scopes, node->path, slash ? (size_t)(slash - node->path) : 0);
    if (!parent) /* below an array, or a part of a segmented variable */
        return NC_NOERR;

    struct ncref_source_array *source;
    if (node->array)
        return add_source(in, parent->value, name, node, &source);
    const struct ncref_item *segmented = ncref_json_member(node->attributes, NCREF_SEGMENTS);
    if (strcmp(name, NCREF_SEGMENTS) != 0 || !ncref_json_is_object(segmented))
        return add_scope(in, parent->value, name, node);
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, segmented)
        NCREF_TRY(add_segmented(in, parent->value, node, item));
    return NC_NOERR;
}

/* Returns the new end of the list. */
static struct ncref_scope **enqueue(struct ncref_scope *scope, struct ncref_scope **end)
{
    if (!scope || scope->is_queued)
        return end;
    scope->is_queued = true;
    scope->next = *end;
    *end = scope;
    return &scope->next;
}

/* Puts a group's children right behind it: those that its annotation lists, then the others. */
static void enqueue_children(struct ncref_scope *scope)
{
    struct ncref_scope **end = &scope->next;
    const struct ncref_item *listed =
        ncref_json_member(ncref_note(scope->node, NCREF_GROUP_NOTE), "groups");
    const struct ncref_item *name;
    NCREF_JSON_EACH (name, listed)
        if (ncref_json_is_string(name))
            end = enqueue(ncref_map_get(&scope->children, name->text), end);
    for (size_t i = 0; i < scope->children.count; i++)
        end = enqueue(scope->children.entries[i].value, end);
}

/* Shows arrays as if they had the notes that their group keeps for them. */
static int adopt_notes(struct ncref_importer *in, struct ncref_scope *scope)
{
    const struct ncref_item *all = ncref_json_member(scope->node->attributes, NCREF_MEMBER_NOTES);
    const struct ncref_item *notes;
    NCREF_JSON_EACH (notes, all) {
        struct ncref_source_array *source =
            notes->name ? ncref_map_get(&scope->sources, notes->name) : NULL;
        if (!source || source->described == &source->node || !ncref_json_is_object(notes))
            continue;
        source->node = *source->described;
        source->described = &source->node;
        struct ncref_item *metadata = source->node.metadata =
            ncref_json_copy(source->node.metadata);
        for (const struct ncref_item *note = notes->first; note; note = note->next)
            if (!ncref_json_put(metadata, note->name, ncref_json_copy(note)))
                return NCREF_FAIL_MEMORY(in->err);
    }
    return NC_NOERR;
}

static int define_group(struct ncref_importer *in, struct ncref_scope *scope)
{
    struct ncref_scope *parent = scope->parent;
    scope->group = in->dataset->groups[0];
    if (parent) {
        struct ncref_name name =
            ncref_name_shown(scope->name, ncref_note(scope->node, NCREF_GROUP_NOTE) != NULL);
        if (strcmp(name.text, scope->name) != 0)
            NCREF_TRY(ncref_name_claim(&name, &parent->taken, in->err));
        NCREF_TRY(
            ncref_dataset_add_group(in->dataset, parent->group, name.text, &scope->group, in->err));
    }
    enqueue_children(scope);
    NCREF_TRY(adopt_notes(in, scope));
    NCREF_TRY(ncref_import_attrs(scope->node, NC_NAT, &scope->group->attrs, in->err));
    NCREF_TRY(ncref_import_declared_dims(in, scope));
    for (size_t i = 0; i < scope->sources.count; i++)
        ncref_import_grow_dims(
            in, ((struct ncref_source_array *)scope->sources.entries[i].value)->described);
    return NC_NOERR;
}

static int define_var(struct ncref_importer *in, struct ncref_scope *scope, const char *name)
{
    struct ncref_source_array *source = ncref_map_get(&scope->sources, name);
    if (!source || source->is_done)
        return NC_NOERR;
    source->is_done = true;
    int status = ncref_import_var(in, scope, name, source);
    if (status != NC_NOERR)
        ncref_error_prefix(in->err, "%s", source->described->path);
    return status;
}

/* Coordinate variables choose first, so that a name with several lengths stays with its own. */
static int define_coordinate_dims(struct ncref_importer *in, struct ncref_scope *scope)
{
    for (size_t i = 0; i < scope->sources.count; i++) {
        const struct ncref_map_entry *entry = &scope->sources.entries[i];
        const struct ncref_node *node = ((struct ncref_source_array *)entry->value)->described;
        const char *name = ncref_import_rank(node) == 1 ? ncref_import_dim_name(node, 0) : NULL;
        struct ncref_dim *dim;
        if (name && strcmp(name, entry->key) == 0)
            NCREF_TRY(ncref_import_dims(in, scope, entry->key, node, &dim));
    }
    return NC_NOERR;
}

static int define_vars(struct ncref_importer *in, struct ncref_scope *scope)
{
    NCREF_TRY(define_coordinate_dims(in, scope));
    const struct ncref_item *listed =
        ncref_note_member(ncref_note(scope->node, NCREF_GROUP_NOTE), "arrays", "vars");
    const struct ncref_item *name;
    NCREF_JSON_EACH (name, listed)
        if (ncref_json_is_string(name))
            NCREF_TRY(define_var(in, scope, name->text));
    for (size_t i = 0; i < scope->sources.count; i++)
        NCREF_TRY(define_var(in, scope, scope->sources.entries[i].key));
    return NC_NOERR;
}

static int import_records(struct ncref_dataset *dataset, const struct ncref_item *attributes,
                          struct ncref_error *err)
{
    dataset->join =
        (struct ncref_join_records){.digests = ncref_json_member(attributes, NCREF_DIGESTS_ATTR),
                                    .steps = ncref_json_member(attributes, NCREF_STEPS_ATTR),
                                    .owners = ncref_json_member(attributes, NCREF_OWNERS_ATTR),
                                    .edits = ncref_json_member(attributes, NCREF_EDITS_ATTR)};
    const struct ncref_item *lines = ncref_json_member(attributes, NCREF_FINGERPRINTS);
    /* What is not text becomes a line that does not parse, so that it is never taken for a pass. */
    for (const struct ncref_item *line = ncref_json_is_object(lines) ? lines->first : NULL; line;
         line = line->next)
        NCREF_TRY(ncref_dataset_put_fingerprint(dataset, line->name,
                                                ncref_json_is_string(line) ? line->text : "", err));
    return NC_NOERR;
}

static void release_store(void *store)
{
    ncref_store_release(store);
}

static int adopt_store(struct ncref_dataset *dataset, struct ncref_store *store,
                       struct ncref_error *err)
{
    NCREF_TRY(ncref_dataset_keep(dataset, ncref_store_retain(store), release_store, err));
    dataset->store = store;
    dataset->stale_arrays = &store->stale;
    dataset->lost_arrays = &store->lost;
    dataset->holds_chunks = store->is_zarr;
    for (size_t i = 0; i < store->nodes.count; i++)
        if (ncref_store_node_at(store, i)->array)
            NCREF_TRY(ncref_dataset_add_index(dataset, &ncref_store_node_at(store, i)->index, err));
    NCREF_TRY(import_records(dataset, ncref_store_node_at(store, 0)->attributes, err));
    return ncref_dataset_set_source(dataset, store->location, store->form, store->settings, err);
}

static int import(struct ncref_importer *in, struct ncref_store *store)
{
    NCREF_TRY(adopt_store(in->dataset, store, in->err));
    for (size_t i = 0; i < store->nodes.count; i++)
        NCREF_TRY(sort_node(in, ncref_store_node_at(store, i)));
    struct ncref_scope *root = ncref_map_get(&in->scopes, "");
    for (struct ncref_scope *scope = root; scope; scope = scope->next)
        NCREF_TRY(define_group(in, scope));
    for (struct ncref_scope *scope = root; scope; scope = scope->next)
        NCREF_TRY(define_vars(in, scope));
    return ncref_import_record_dims(in);
}

int ncref_dataset_import(struct ncref_store *store, struct ncref_dataset **dataset,
                         struct ncref_error *err)
{
    struct ncref_importer in = {.err = err};
    *dataset = NULL;
    NCREF_TRY(ncref_dataset_new(&in.dataset, err));
    int status = import(&in, store);
    ncref_map_reset(&in.scopes, free_scope);
    ncref_map_reset(&in.declared, NULL);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "%s", ncref_location_shown(store->location).text);
        ncref_dataset_free(in.dataset);
        return status;
    }
    *dataset = in.dataset;
    return NC_NOERR;
}

/* Sorts a store's nodes into groups, and imports these in the order of their definition. */
#include "sources/zarr/store.h"

#include "base/json_tree.h"
#include "io/location.h"
#include "model/fingerprint.h"
#include "model/names.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/import/importer.h"

#include <stdlib.h>
#include <string.h>

static void free_array(void *pointer)
{
    struct ncref_imported_array *array = pointer;
    if (array)
        ncref_layout_free(array->node.array);
    free(array);
}

static void free_scope(void *pointer)
{
    struct ncref_scope *scope = pointer;
    if (!scope)
        return;
    ncref_map_reset(&scope->children, NULL);
    ncref_map_reset(&scope->arrays, free_array);
    ncref_map_reset(&scope->taken, NULL);
    ncref_map_reset(&scope->used, NULL);
    free(scope);
}

static int add_scope(struct ncref_importer *in, struct ncref_scope *parent, const char *name,
                     const struct ncref_node *node)
{
    struct ncref_scope *scope =
        ncref_map_obtain(&in->scopes, node->path, strlen(node->path), sizeof *scope);
    if (!scope)
        return NCREF_FAIL_MEMORY(in->err);
    *scope = (struct ncref_scope){.node = node, .name = name, .parent = parent};
    if (!parent)
        return NC_NOERR;
    NCREF_TRY(ncref_map_put(&parent->taken, name, NULL, in->err));
    return ncref_map_put(&parent->children, name, scope, in->err);
}

static int add_array(struct ncref_importer *in, struct ncref_scope *scope, const char *name,
                     const struct ncref_node *node, struct ncref_imported_array **array)
{
    if (ncref_map_get(&scope->arrays, name))
        return NCREF_FAIL(in->err, NCREF_EBROKEN, "%s is both an array and a list of segments",
                          name);
    *array = ncref_map_obtain(&scope->arrays, name, strlen(name), sizeof **array);
    if (!*array)
        return NCREF_FAIL_MEMORY(in->err);
    (*array)->described = node;
    return ncref_map_put(&scope->taken, name, NULL, in->err);
}

static int add_segmented(struct ncref_importer *in, struct ncref_scope *scope,
                         const struct ncref_node *folder, const struct ncref_item *item)
{
    struct ncref_imported_array *array;
    NCREF_TRY(add_array(in, scope, item->name, NULL, &array));
    array->described = &array->node;
    array->segments = item;
    array->folder = folder;
    array->node.path = item->name;
    array->node.metadata = ncref_json_member(item, "array");
    array->node.attributes = ncref_json_member(item, "attributes");
    int status = ncref_array_parse(array->node.metadata, &array->node.array, in->err);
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
    struct ncref_imported_array *array;
    return add_array(in, in->scopes.entries[0].value, *name ? name : "array", node, &array);
}

static int sort_node(struct ncref_importer *in, const struct ncref_node *node)
{
    /* A later version could give today's attributes another meaning. */
    if (ncref_json_member(node->attributes, NCREF_FORM_VERSION))
        return NCREF_FAIL(in->err, NCREF_EBROKEN,
                          "it has " NCREF_FORM_VERSION
                          ", so a later ncref wrote it; upgrade to read it");
    if (!node->parent)
        return node->array ? add_lone_array(in, node) : add_scope(in, NULL, "", node);
    const char *name = node->path + strlen(node->parent->path) + (node->parent->parent != NULL);
    struct ncref_scope *parent = ncref_map_get(&in->scopes, node->parent->path);
    if (!parent) /* below an array, or a part of a segmented variable */
        return NC_NOERR;

    struct ncref_imported_array *array;
    if (node->array)
        return add_array(in, parent, name, node, &array);
    const struct ncref_item *segmented = ncref_json_member(node->attributes, NCREF_SEGMENTS);
    if (strcmp(name, NCREF_SEGMENTS) != 0 || !ncref_json_is_object(segmented))
        return add_scope(in, parent, name, node);
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, segmented)
        NCREF_TRY(add_segmented(in, parent, node, item));
    return NC_NOERR;
}

/* Defines a group, and then its children: those that its annotation lists, then the others. */
static int define_group(struct ncref_importer *in, struct ncref_scope *scope)
{
    if (!scope || scope->group)
        return NC_NOERR;
    *in->end = scope;
    in->end = &scope->next;
    struct ncref_scope *parent = scope->parent;
    scope->group = in->dataset->groups[0];
    if (parent) {
        struct ncref_name name = ncref_name_shown(
            scope->name, ncref_annotation(scope->node, NCREF_NCZARR_GROUP) != NULL);
        if (strcmp(name.text, scope->name) != 0)
            NCREF_TRY(ncref_name_claim(&name, &parent->taken, in->err));
        NCREF_TRY(
            ncref_dataset_add_group(in->dataset, parent->group, name.text, &scope->group, in->err));
    }
    NCREF_TRY(ncref_import_attrs(scope->node, NC_NAT, &scope->group->attrs, in->err));
    NCREF_TRY(ncref_import_declared_dims(in, scope));
    for (size_t i = 0; i < scope->arrays.count; i++)
        ncref_import_grow_dims(
            in, ((struct ncref_imported_array *)scope->arrays.entries[i].value)->described);

    const struct ncref_item *name;
    NCREF_JSON_EACH (name,
                     ncref_json_member(ncref_annotation(scope->node, NCREF_NCZARR_GROUP), "groups"))
        if (ncref_json_is_string(name))
            NCREF_TRY(define_group(in, ncref_map_get(&scope->children, name->text)));
    for (size_t i = 0; i < scope->children.count; i++)
        NCREF_TRY(define_group(in, scope->children.entries[i].value));
    return NC_NOERR;
}

static int define_var(struct ncref_importer *in, struct ncref_scope *scope, const char *name)
{
    struct ncref_imported_array *array = ncref_map_get(&scope->arrays, name);
    if (!array || array->is_done)
        return NC_NOERR;
    array->is_done = true;
    int status = ncref_import_var(in, scope, name, array);
    if (status != NC_NOERR)
        ncref_error_prefix(in->err, "%s", array->described->path);
    return status;
}

/* Coordinate variables choose first, so that a name with several lengths stays with its own. */
static int define_coordinate_dims(struct ncref_importer *in, struct ncref_scope *scope)
{
    for (size_t i = 0; i < scope->arrays.count; i++) {
        const struct ncref_map_entry *entry = &scope->arrays.entries[i];
        const struct ncref_node *node = ((struct ncref_imported_array *)entry->value)->described;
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
    const struct ncref_item *listed = ncref_annotation_member(
        ncref_annotation(scope->node, NCREF_NCZARR_GROUP), "arrays", "vars");
    const struct ncref_item *name;
    NCREF_JSON_EACH (name, listed)
        if (ncref_json_is_string(name))
            NCREF_TRY(define_var(in, scope, name->text));
    for (size_t i = 0; i < scope->arrays.count; i++)
        NCREF_TRY(define_var(in, scope, scope->arrays.entries[i].key));
    return NC_NOERR;
}

static int import_records(struct ncref_dataset *dataset, const struct ncref_item *attributes,
                          struct ncref_error *err)
{
    dataset->join =
        (struct ncref_join_records){.digests = ncref_json_member(attributes, NCREF_DIGESTS_ATTR),
                                    .steps = ncref_json_member(attributes, NCREF_STEPS_ATTR),
                                    .owners = ncref_json_member(attributes, NCREF_OWNERS_ATTR),
                                    .origins = ncref_json_member(attributes, NCREF_ORIGINS_ATTR),
                                    .overlaps = ncref_json_member(attributes, NCREF_OVERLAPS_ATTR),
                                    .options = ncref_json_member(attributes, NCREF_OPTIONS_ATTR),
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
    dataset->holds_chunks = dataset->is_store = store->is_zarr;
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
    NCREF_TRY(define_group(in, ncref_map_get(&in->scopes, "")));
    for (struct ncref_scope *scope = in->first; scope; scope = scope->next)
        NCREF_TRY(define_vars(in, scope));
    return ncref_import_record_dims(in);
}

int ncref_dataset_import(struct ncref_store *store, struct ncref_dataset **dataset,
                         struct ncref_error *err)
{
    struct ncref_importer in = {.end = &in.first, .err = err};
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

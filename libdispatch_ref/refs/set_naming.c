#include "refs/set_naming.h"

#include "io/location.h"
#include "refs/fingerprint.h"

#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Both are absolute paths. */
static char *relative_path(const char *set_path, const char *location)
{
    size_t shared = 0;
    for (size_t i = 0; set_path[i] != '\0' && set_path[i] == location[i]; i++)
        if (set_path[i] == '/')
            shared = i + 1;
    struct ncref_buf path = {0};
    for (const char *rest = set_path + shared; (rest = strchr(rest, '/')) != NULL; rest++)
        ncref_buf_puts(&path, "../");
    ncref_buf_puts(&path, location + shared);
    if (path.failed)
        ncref_buf_reset(&path);
    return path.data;
}

/* What a rule has already been applied to, as in a set that grows, stays as it is. */
static char *remapped(const struct ncref_remap *remap, const char *location)
{
    const char *rest = NULL;
    const struct ncref_remap_rule *rule = ncref_remap_find(remap, location, &rest);
    if (rule == NULL || (starts_with(rule->new, rule->old) && starts_with(location, rule->new)))
        return strdup(location);
    return ncref_format("%s%s", rule->new, rest);
}

char *ncref_set_target(const char *set_path, const struct ncref_set_options *options,
                       const char *location)
{
    char *moved = remapped(&options->remap, location);
    if (moved == NULL)
        return NULL;
    char *target = options->relative && ncref_location_is_local(moved)
                       ? relative_path(set_path, moved)
                       : ncref_location_without_secrets(moved);
    free(moved);
    return target;
}

static int make_target(const struct ncref_set_naming *naming, const struct ncref_ref *ref,
                       char **target, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_ref_location(naming->store, ref, &location, err));
    *target = ncref_set_target(naming->path, naming->options, location);
    free(location);
    return *target != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_set_naming_target(struct ncref_set_naming *naming, const struct ncref_ref *ref,
                            const char **target, struct ncref_error *err)
{
    *target = ref->target;
    if (naming->options == NULL)
        return NC_NOERR;
    /* A store's own keys hardly repeat, so they share one entry. */
    const char *key = ref->is_key ? "" : ref->target;
    struct ncref_map_entry *entry = ncref_map_add(&naming->targets, key, strlen(key));
    if (entry == NULL)
        return NCREF_FAIL_MEMORY(err);
    if (entry->value == NULL || ref->is_key) {
        char *made = NULL;
        NCREF_TRY(make_target(naming, ref, &made, err));
        free(entry->value);
        entry->value = made;
    }
    *target = entry->value;
    return NC_NOERR;
}

/* Fills `renamed` with each fingerprint under the name that the set gives its target. */
static int rename_fingerprints(struct ncref_set_naming *naming, struct ncref_map *renamed,
                               struct ncref_error *err)
{
    struct ncref_map lines = {0};
    int status = ncref_fingerprints_index(naming->store, &lines, err);
    for (size_t i = 0; status == NC_NOERR && i < lines.count; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = lines.entries[i].key};
        const char *target = NULL;
        status = ncref_set_naming_target(naming, &ref, &target, err);
        if (status != NC_NOERR)
            break;
        struct ncref_map_entry *entry = ncref_map_add(renamed, target, strlen(target));
        if (entry == NULL)
            status = NCREF_FAIL_MEMORY(err);
        else
            entry->value = lines.entries[i].value;
    }
    ncref_map_reset(&lines, NULL);
    return status;
}

/* Fills `copy` with the root's attributes, but for new fingerprints at the end. */
static int copy_root_attributes(struct ncref_set_naming *naming, struct ncref_item *attributes,
                                struct ncref_item *copy, struct ncref_error *err)
{
    bool has_room = true;
    struct ncref_item *member = NULL;
    NCREF_JSON_EACH (member, attributes)
        if (strcmp(member->name, NCREF_FINGERPRINTS) != 0)
            has_room &= ncref_json_put(copy, member->name, ncref_json_copy(member));
    struct ncref_map renamed = {0};
    int status = rename_fingerprints(naming, &renamed, err);
    struct ncref_item *lines =
        renamed.count > 0 ? ncref_json_put_object(copy, NCREF_FINGERPRINTS) : NULL;
    for (size_t i = 0; i < renamed.count; i++)
        has_room &=
            ncref_json_put_string(lines, renamed.entries[i].key, renamed.entries[i].value) != NULL;
    ncref_map_reset(&renamed, NULL);
    return status == NC_NOERR && !has_room ? NCREF_FAIL_MEMORY(err) : status;
}

struct walk {
    struct ncref_set_naming *naming;
    ncref_document_visitor *visit;
    void *context;
};

static int visit_document(const struct walk *walk, const struct ncref_node *node, const char *name,
                          const struct ncref_item *document, struct ncref_error *err)
{
    struct ncref_buf *key = &walk->naming->key;
    ncref_buf_truncate(key, 0);
    ncref_buf_printf(key, "%s%s%s", node->path, node->path[0] != '\0' ? "/" : "", name);
    if (key->failed || document == NULL)
        return NCREF_FAIL_MEMORY(err);
    return walk->visit(walk->context, key->data, document, err);
}

static int visit_metadata(const struct walk *walk, const struct ncref_node *node,
                          struct ncref_error *err)
{
    if (ncref_json_member(node->metadata, "node_type") != NULL)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "a reference set cannot hold Zarr v3 metadata");
    if (node->metadata != NULL)
        return visit_document(walk, node, node->array != NULL ? ".zarray" : ".zgroup",
                              node->metadata, err);
    struct ncref_item *implied = ncref_json_new_object();
    ncref_json_put(implied, "zarr_format", ncref_json_new_int64(2));
    int status = visit_document(walk, node, ".zgroup", implied, err);
    ncref_json_free(implied);
    return status;
}

static int visit_attributes(const struct walk *walk, const struct ncref_node *node,
                            struct ncref_error *err)
{
    if (node->attributes == NULL)
        return NC_NOERR;
    if (node->path[0] != '\0' || walk->naming->options == NULL)
        return visit_document(walk, node, ".zattrs", node->attributes, err);
    struct ncref_item *copy = ncref_json_new_object();
    int status = copy_root_attributes(walk->naming, node->attributes, copy, err);
    if (status == NC_NOERR)
        status = visit_document(walk, node, ".zattrs", copy, err);
    ncref_json_free(copy);
    return status;
}

int ncref_set_naming_documents(struct ncref_set_naming *naming, ncref_document_visitor *visit,
                               void *context, struct ncref_error *err)
{
    struct walk walk = {naming, visit, context};
    for (size_t i = 0; i < naming->store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(naming->store, i);
        NCREF_TRY(visit_metadata(&walk, node, err));
        NCREF_TRY(visit_attributes(&walk, node, err));
    }
    return NC_NOERR;
}

void ncref_set_naming_reset(struct ncref_set_naming *naming)
{
    ncref_map_reset(&naming->targets, free);
    ncref_buf_reset(&naming->key);
}

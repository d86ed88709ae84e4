#include "write/set/contents.h"

#include "io/location.h"
#include "sources/zarr/annotations.h"
#include "write/set/export.h"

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

static int make_target(const struct ncref_set_contents *contents, const struct ncref_ref *ref,
                       char **target, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_target_location(contents->dataset, ref, &location, err));
    *target = ncref_set_target(contents->path, contents->options, location);
    free(location);
    return *target != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_set_contents_target(struct ncref_set_contents *contents, const struct ncref_ref *ref,
                              const char **target, struct ncref_error *err)
{
    *target = ref->target;
    if (contents->options == NULL)
        return NC_NOERR;
    /* A store's own keys hardly repeat, so they share one entry. */
    const char *key = ref->is_key ? "" : ref->target;
    struct ncref_map_entry *entry = ncref_map_add(&contents->targets, key, strlen(key));
    if (entry == NULL)
        return NCREF_FAIL_MEMORY(err);
    if (entry->value == NULL || ref->is_key) {
        char *made = NULL;
        NCREF_TRY(make_target(contents, ref, &made, err));
        free(entry->value);
        entry->value = made;
    }
    *target = entry->value;
    return NC_NOERR;
}

/* Two targets may get one name, and then the later line counts. */
static int put_fingerprints(struct ncref_set_contents *contents, struct ncref_item *attributes,
                            struct ncref_error *err)
{
    const struct ncref_map *own = &contents->dataset->fingerprints;
    struct ncref_map renamed = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < own->count; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = own->entries[i].key};
        const char *target = NULL;
        status = ncref_set_contents_target(contents, &ref, &target, err);
        if (status != NC_NOERR)
            break;
        struct ncref_map_entry *entry = ncref_map_add(&renamed, target, strlen(target));
        if (entry == NULL)
            status = NCREF_FAIL_MEMORY(err);
        else
            entry->value = own->entries[i].value;
    }
    struct ncref_item *lines =
        renamed.count > 0 ? ncref_json_put_object(attributes, NCREF_FINGERPRINTS) : NULL;
    for (size_t i = 0; status == NC_NOERR && i < renamed.count; i++)
        if (!ncref_json_put_string(lines, renamed.entries[i].key, renamed.entries[i].value))
            status = NCREF_FAIL_MEMORY(err);
    ncref_map_reset(&renamed, NULL);
    return status;
}

static bool put_record(struct ncref_item *attributes, const char *name,
                       const struct ncref_item *record)
{
    return record == NULL || ncref_json_put(attributes, name, ncref_json_copy(record));
}

static int put_records(struct ncref_set_contents *contents, struct ncref_item *attributes,
                       struct ncref_error *err)
{
    const struct ncref_dataset *dataset = contents->dataset;
    bool ok = put_record(attributes, NCREF_DIGESTS_ATTR, dataset->join.digests) &&
              put_record(attributes, NCREF_STEPS_ATTR, dataset->join.steps) &&
              put_record(attributes, NCREF_OWNERS_ATTR, dataset->join.owners) &&
              put_record(attributes, NCREF_EDITS_ATTR, dataset->join.edits);
    return ok ? put_fingerprints(contents, attributes, err) : NCREF_FAIL_MEMORY(err);
}

struct walk {
    struct ncref_set_contents *contents;
    ncref_document_visitor *visit;
    void *context;
};

static int visit_document(const struct walk *walk, const char *path, const char *name,
                          const struct ncref_item *document, struct ncref_error *err)
{
    char *key = ncref_format("%s%s%s", path, *path != '\0' ? "/" : "", name);
    int status = key ? walk->visit(walk->context, key, document, err) : NCREF_FAIL_MEMORY(err);
    free(key);
    return status;
}

static int visit_node(void *context, struct ncref_documents *documents,
                      const struct ncref_chunk_index *index, struct ncref_error *err)
{
    const struct walk *walk = context;
    const char *path = documents->path;
    if (*path == '\0')
        NCREF_TRY(put_records(walk->contents, documents->attributes, err));
    if (index != NULL) {
        struct ncref_map_entry *entry = ncref_map_add(&walk->contents->arrays, path, strlen(path));
        if (entry == NULL)
            return NCREF_FAIL_MEMORY(err);
        entry->value = (void *)index;
    }
    const char *name = ncref_json_member(documents->metadata, "shape") ? ".zarray" : ".zgroup";
    NCREF_TRY(visit_document(walk, path, name, documents->metadata, err));
    return visit_document(walk, path, ".zattrs", documents->attributes, err);
}

int ncref_set_contents_documents(struct ncref_set_contents *contents, ncref_document_visitor *visit,
                                 void *context, struct ncref_error *err)
{
    struct walk walk = {contents, visit, context};
    return ncref_export_set(contents->dataset, visit_node, &walk, err);
}

void ncref_set_contents_reset(struct ncref_set_contents *contents)
{
    ncref_map_reset(&contents->targets, free);
    ncref_map_reset(&contents->arrays, NULL);
}

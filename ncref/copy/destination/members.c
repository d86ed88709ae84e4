#include "copy/destination/members.h"

#include "copy/destination/keys.h"
#include "sources/zarr/annotations.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void add(struct ncref_members *members, struct ncref_map *set, const char *path, size_t size)
{
    members->failed |= !ncref_map_add(set, path, size);
}

static bool has(const struct ncref_map *set, const char *path)
{
    return ncref_map_find(set, path, strlen(path)) != NULL;
}

/* The caller frees the result. */
static char *joined(struct ncref_members *members, const char *folder, const char *name)
{
    char *path = ncref_format("%s%s%s", folder, *folder ? "/" : "", name);
    members->failed |= !path;
    return path;
}

/* v2 lists the keys of documents. v3 lists paths, and a group there may list more in turn. */
static void read_consolidated(struct ncref_members *members, const char *folder,
                              const struct ncref_item *consolidated, bool is_v2)
{
    const struct ncref_item *documents = ncref_json_member(consolidated, "metadata");
    if (!ncref_json_is_object(documents))
        return;
    members->is_consolidated = true;
    const struct ncref_item *document;
    NCREF_JSON_EACH (document, documents) {
        char *path = joined(members, folder, document->name);
        if (!path)
            return;
        add(members, &members->consolidated, path,
            is_v2 ? ncref_key_folder_size(path) : strlen(path));
        if (!is_v2)
            read_consolidated(members, path, ncref_json_member(document, "consolidated_metadata"),
                              false);
        free(path);
    }
}

static void read_annotation(struct ncref_members *members, const char *folder,
                            const struct ncref_item *note)
{
    const struct ncref_item *const lists[] = {ncref_note_member(note, "arrays", "vars"),
                                              ncref_json_member(note, "groups")};
    add(members, &members->annotated, folder, strlen(folder));
    for (size_t i = 0; i < NCREF_COUNT_OF(lists); i++) {
        const struct ncref_item *name;
        NCREF_JSON_EACH (name, lists[i]) {
            char *path = ncref_json_is_string(name) ? joined(members, folder, name->text) : NULL;
            if (path)
                add(members, &members->in_annotation, path, strlen(path));
            free(path);
        }
    }
}

void ncref_members_read(struct ncref_members *members, const char *key,
                        const struct ncref_item *document)
{
    char *folder = strndup(key, ncref_key_folder_size(key));
    if (!folder) {
        members->failed = true;
        return;
    }
    bool is_v2_consolidated = strcmp(ncref_key_leaf(key), ".zmetadata") == 0;
    bool is_v3 = strcmp(ncref_key_leaf(key), "zarr.json") == 0;
    const struct ncref_item *consolidated =
        is_v2_consolidated ? document : ncref_json_member(document, "consolidated_metadata");
    const struct ncref_item *notes = is_v3 ? ncref_json_member(document, "attributes") : document;
    const struct ncref_item *note = ncref_json_member_in_any_case(notes, NCREF_GROUP_NOTE);
    if (ncref_json_is_object(note))
        read_annotation(members, folder, note);
    if (!*folder)
        read_consolidated(members, folder, consolidated, is_v2_consolidated);
    if (is_v2_consolidated || ncref_json_count(ncref_json_member(consolidated, "metadata")) > 0 ||
        ncref_json_member_in_any_case(notes, "_nczarr_superblock"))
        add(members, &members->roots, folder, strlen(folder));
    free(folder);
}

void ncref_members_add_planned(struct ncref_members *members, const char *path)
{
    add(members, &members->planned, path, strlen(path));
}

bool ncref_members_is_root(const struct ncref_members *members, const char *path)
{
    return has(&members->roots, path);
}

/* xarray adds variables without annotating them. A group that only the consolidated metadata lists
 * is more likely a store that was there when someone consolidated again. */
bool ncref_members_lists(const struct ncref_members *members, const char *path, bool is_array)
{
    if (fnmatch("*.zarr", path, 0) == 0)
        return false;
    if (ncref_map_find(&members->annotated, path, ncref_key_folder_size(path)))
        return has(&members->in_annotation, path) ||
               (is_array && has(&members->consolidated, path));
    if (members->is_consolidated)
        return has(&members->consolidated, path);
    return is_array || has(&members->planned, path);
}

void ncref_members_reset(struct ncref_members *members)
{
    ncref_map_reset(&members->roots, NULL);
    ncref_map_reset(&members->annotated, NULL);
    ncref_map_reset(&members->in_annotation, NULL);
    ncref_map_reset(&members->consolidated, NULL);
    ncref_map_reset(&members->planned, NULL);
}

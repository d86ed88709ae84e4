#include "write/destination/members.h"

#include "sources/zarr/annotations.h"
#include "write/output/keys.h"

#include <stdlib.h>
#include <string.h>

static void add(struct ncref_members *members, struct ncref_map *set, const char *path)
{
    members->failed |= !path || !ncref_map_add(set, path, strlen(path));
}

static char *joined(const char *folder, const char *name)
{
    return ncref_format("%s%s%s", folder, *folder ? "/" : "", name);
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
        char *path = joined(folder, document->name);
        if (path && is_v2)
            path[ncref_key_folder_size(path)] = '\0';
        else if (path)
            read_consolidated(members, path, ncref_json_member(document, "consolidated_metadata"),
                              false);
        add(members, &members->in_consolidated, path);
        free(path);
    }
}

static void read_names(struct ncref_members *members, const char *folder,
                       const struct ncref_item *names)
{
    const struct ncref_item *name;
    NCREF_JSON_EACH (name, names) {
        if (!ncref_json_is_string(name))
            continue;
        char *path = joined(folder, name->text);
        add(members, &members->in_annotation, path);
        free(path);
    }
}

void ncref_members_read(struct ncref_members *members, const char *key,
                        const struct ncref_item *document)
{
    char *folder = strndup(key, ncref_key_folder_size(key));
    members->failed |= !folder;
    if (!folder)
        return;
    bool is_v2_consolidated = strcmp(ncref_key_leaf(key), ".zmetadata") == 0;
    bool is_v3 = strcmp(ncref_key_leaf(key), "zarr.json") == 0;
    const struct ncref_item *consolidated =
        is_v2_consolidated ? document : ncref_json_member(document, "consolidated_metadata");
    const struct ncref_item *notes = is_v3 ? ncref_json_member(document, "attributes") : document;
    const struct ncref_item *note = ncref_json_member_in_any_case(notes, NCREF_GROUP_NOTE);
    if (ncref_json_is_object(note)) {
        add(members, &members->annotated, folder);
        read_names(members, folder, ncref_note_member(note, "arrays", "vars"));
        read_names(members, folder, ncref_json_member(note, "groups"));
    }
    if (!*folder)
        read_consolidated(members, folder, consolidated, is_v2_consolidated);
    if (is_v2_consolidated || ncref_json_count(ncref_json_member(consolidated, "metadata")) > 0 ||
        ncref_json_member_in_any_case(notes, "_nczarr_superblock"))
        add(members, &members->roots, folder);
    free(folder);
}

void ncref_members_reset(struct ncref_members *members)
{
    ncref_map_reset(&members->roots, NULL);
    ncref_map_reset(&members->annotated, NULL);
    ncref_map_reset(&members->in_annotation, NULL);
    ncref_map_reset(&members->in_consolidated, NULL);
}

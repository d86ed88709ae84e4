#include "sources/zarr/children.h"

#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/url.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PAGE_BYTES (64 * NCREF_MIB)

struct search {
    const struct ncref_settings *settings;
    const struct ncref_node *group;
    struct ncref_map *paths;
    struct ncref_buf path;
};

static int add_child(struct search *search, const char *name, struct ncref_error *err)
{
    size_t size = strlen(name);
    if (size == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strchr(name, '/') ||
        strcmp(name, ".zmetadata") == 0 || ncref_key_is_metadata(name, size))
        return NC_NOERR;
    const char *parent = search->group->path;
    ncref_buf_truncate(&search->path, 0);
    ncref_buf_printf(&search->path, "%s%s%s", parent, *parent ? "/" : "", name);
    if (search->path.failed || !ncref_map_add(search->paths, search->path.data, search->path.size))
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

static int add_listed(void *search, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    return entry->is_folder ? add_child(search, entry->name, err) : NC_NOERR;
}

static int from_annotation(struct search *search, const struct ncref_item *note,
                           struct ncref_error *err)
{
    static const char *const lists[] = {"arrays", "vars", "groups"};
    for (size_t i = 0; i < NCREF_COUNT_OF(lists); i++) {
        const struct ncref_item *list = ncref_json_member(note, lists[i]);
        const struct ncref_item *name = NULL;
        NCREF_JSON_EACH (name, list) {
            if (ncref_json_is_string(name))
                NCREF_TRY(add_child(search, name->text, err));
        }
    }
    return NC_NOERR;
}

/* The last part of a link's path, as plain text. */
static void name_from_link(struct ncref_slice link, struct ncref_buf *name)
{
    link = ncref_slice_take(&link, '?');
    link.size -= link.size > 0 && link.start[link.size - 1] == '/';
    const char *end = link.start + link.size;
    const char *slash = memrchr(link.start, '/', link.size);
    ncref_buf_truncate(name, 0);
    for (const char *at = slash ? slash + 1 : link.start; at < end;) {
        const char *entity = memmem(at, (size_t)(end - at), "&amp;", strlen("&amp;"));
        ncref_url_unescape((struct ncref_slice){at, (size_t)((entity ? entity + 1 : end) - at)},
                           name);
        at = entity ? entity + strlen("&amp;") : end;
    }
}

/* A link to anything else does no harm: it has no metadata below this group. */
static int add_links(struct search *search, const struct ncref_block *page, struct ncref_error *err)
{
    static const char opening[] = "href=\"";
    struct ncref_slice rest = {(const char *)page->data, page->size};
    struct ncref_buf name = {0};
    int status = NC_NOERR;
    while (status == NC_NOERR && rest.size > 0) {
        bool is_link = ncref_slice_starts_with(rest, opening);
        size_t step = is_link ? strlen(opening) : 1;
        rest = (struct ncref_slice){rest.start + step, rest.size - step};
        if (!is_link)
            continue;
        name_from_link(ncref_slice_take(&rest, '"'), &name);
        if (name.failed)
            status = NCREF_FAIL_MEMORY(err);
        else if (name.size > 0)
            status = add_child(search, name.data, err);
    }
    ncref_buf_reset(&name);
    return status;
}

static int fail_unlisted(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EMISSING,
                      "the store has no consolidated metadata, and the server does not list its "
                      "folders; consolidate it, or name it by its bucket (s3://, gs://)");
}

static int from_index_page(struct search *search, const char *folder, struct ncref_error *err)
{
    struct ncref_request request = {.location = folder,
                                    .span = NCREF_SPAN_WHOLE,
                                    .length = MAX_PAGE_BYTES,
                                    .flags = NCREF_MAY_BE_ABSENT | NCREF_MAY_BE_PAGE};
    int status = ncref_io_run(search->settings, &request, 1, err);
    if (request.outcome == NCREF_GOT_BYTES)
        status = add_links(search, &request.body, err);
    ncref_block_reset(&request.body);
    return status == NCREF_EDENIED || request.outcome == NCREF_GOT_ABSENT ? fail_unlisted(err)
                                                                          : status;
}

static int find_children(struct search *search, const char *folder, struct ncref_error *err)
{
    const struct ncref_item *note = ncref_note(search->group, NCREF_GROUP_NOTE);
    if (!ncref_io_can_list(folder))
        return note ? from_annotation(search, note, err) : from_index_page(search, folder, err);
    int status = ncref_io_list(search->settings, folder, NCREF_CHILDREN, add_listed, search, err);
    return status == NCREF_EDENIED && note ? from_annotation(search, note, err) : status;
}

int ncref_zarr_children(const struct ncref_store *store, const struct ncref_node *group,
                        struct ncref_map *paths, struct ncref_error *err)
{
    struct search search = {.settings = store->settings, .group = group, .paths = paths};
    char *key = ncref_format("%s%s", group->path, *group->path ? "/" : "");
    char *folder = NULL;
    int status =
        key ? ncref_location_join(store->location, key, &folder, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = find_children(&search, folder, err);
    free(key);
    free(folder);
    ncref_buf_reset(&search.path);
    return status;
}

int ncref_zarr_check_children(const struct ncref_store *store, struct ncref_error *err)
{
    const struct ncref_node *root = ncref_store_node_at(store, 0);
    bool is_from_page =
        !root->array && !ncref_io_can_list(store->location) && !ncref_note(root, NCREF_GROUP_NOTE);
    return is_from_page && store->nodes.count == 1 ? fail_unlisted(err) : NC_NOERR;
}

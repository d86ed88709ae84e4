#include "write/output/keys.h"

#include "io/local/errors.h"
#include "io/location.h"
#include "io/write.h"
#include "sources/zarr/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *ncref_key_leaf(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

size_t ncref_key_folder_size(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? (size_t)(slash - key) : 0;
}

bool ncref_key_makes_node(const char *key)
{
    const char *leaf = ncref_key_leaf(key);
    return ncref_key_is_metadata(leaf, strlen(leaf)) && strcmp(leaf, ".zattrs") != 0;
}

size_t ncref_key_level(const char *key)
{
    if (!ncref_key_makes_node(key) && strcmp(ncref_key_leaf(key), ".zmetadata") != 0)
        return 0;
    size_t level = 1;
    for (; *key; key++)
        level += *key == '/';
    return level;
}

bool ncref_key_is_within(const char *key, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(key, folder, size) == 0 && (key[size] == '\0' || key[size] == '/');
}

void *ncref_key_find_folder(const struct ncref_map *folders, const char *key, const char **rest)
{
    const struct ncref_map_entry *found = ncref_map_find(folders, "", 0);
    *rest = key;
    for (const char *slash = strchr(key, '/'); slash; slash = strchr(slash + 1, '/')) {
        const struct ncref_map_entry *deeper = ncref_map_find(folders, key, (size_t)(slash - key));
        if (deeper) {
            found = deeper;
            *rest = slash + 1;
        }
    }
    return found ? found->value : NULL;
}

bool ncref_key_is_like_chunk(const char *name)
{
    const char *numbers = name + (*name == 'c' && (!name[1] || name[1] == '.' || name[1] == '/'));
    return *name && numbers[strspn(numbers, "0123456789./")] == '\0';
}

bool ncref_key_find_object(const struct ncref_layout *array, const char *name, uint64_t *object)
{
    uint64_t first_chunk[NCREF_MAX_RANK] = {0};
    const char *text = name;
    *object = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t objects = ncref_objects_along(array, axis);
        char *end = NULL;
        uint64_t position = strtoull(text + strspn(text, "c/."), &end, 10);
        if (position >= objects)
            return false;
        text = end;
        *object = *object * objects + position;
        first_chunk[axis] =
            ncref_division_cell(ncref_object_division(array, axis), position).offset;
    }
    struct ncref_buf key = {0};
    ncref_chunk_key(array, ncref_grid_number(array->rank, array->grid, first_chunk), &key);
    bool is_same = !key.failed && strcmp(key.data, name) == 0;
    ncref_buf_reset(&key);
    return is_same;
}

const struct ncref_request ncref_document_request = {
    .span = NCREF_SPAN_WHOLE, .length = NCREF_GIB, .flags = NCREF_MAY_BE_ABSENT};

int ncref_key_get(struct ncref_folder folder, const char *key, struct ncref_request *reply,
                  struct ncref_error *err)
{
    char *location = NULL;
    *reply = ncref_document_request;
    NCREF_TRY(ncref_location_join(folder.location, key, &location, err));
    reply->location = location;
    int status = ncref_io_run(folder.settings, reply, 1, err);
    reply->location = NULL;
    free(location);
    return status;
}

int ncref_reply_parse(const struct ncref_request *reply, struct ncref_item **document,
                      struct ncref_error *err)
{
    *document = NULL;
    if (reply->outcome != NCREF_GOT_BYTES)
        return NC_NOERR;
    int status = ncref_json_parse(reply->body.data, reply->body.size, document, err);
    return status == NC_ENOMEM ? status : NC_NOERR;
}

int ncref_key_get_json(struct ncref_folder folder, const char *key, struct ncref_item **document,
                       struct ncref_error *err)
{
    struct ncref_request reply;
    *document = NULL;
    int status = ncref_key_get(folder, key, &reply, err);
    if (status == NC_NOERR)
        status = ncref_reply_parse(&reply, document, err);
    ncref_block_reset(&reply.body);
    return status;
}

int ncref_key_put(struct ncref_folder folder, const char *key, const void *bytes, size_t size,
                  unsigned flags, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder.location, key, &location, err));
    int status = ncref_io_put(folder.settings, location, bytes, size, flags, err);
    free(location);
    return status;
}

int ncref_key_put_json(struct ncref_folder folder, const char *key, struct ncref_item *document,
                       struct ncref_error *err)
{
    struct ncref_buf text = {.failed = !document};
    if (document)
        ncref_json_print(document, &text);
    ncref_buf_puts(&text, "\n");
    int status = text.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_key_put(folder, key, text.data, text.size, NCREF_WRITE_DURABLE, err);
    ncref_buf_reset(&text);
    ncref_json_free(document);
    return status;
}

int ncref_folder_sync(struct ncref_folder folder, struct ncref_error *err)
{
    if (!ncref_location_is_local(folder.location))
        return NC_NOERR;
    int opened = open(folder.location, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return ncref_fail_errno_at(err, folder.location, "open");
    int status =
        syncfs(opened) == 0 ? NC_NOERR : ncref_fail_errno_at(err, folder.location, "write");
    close(opened);
    return status;
}

struct listing {
    struct ncref_map *list;
    bool (*wanted)(const char *key);
};

static int add_if_wanted(void *context, const struct ncref_folder_entry *entry,
                         struct ncref_error *err)
{
    const struct listing *listing = context;
    bool is_wanted = !listing->wanted || listing->wanted(entry->name);
    return is_wanted ? ncref_map_put(listing->list, entry->name, NULL, err) : NC_NOERR;
}

int ncref_keys_list(struct ncref_map *list, struct ncref_folder folder, enum ncref_depth depth,
                    bool (*wanted)(const char *key), struct ncref_error *err)
{
    return ncref_io_list(folder.settings, folder.location, "", depth, add_if_wanted,
                         &(struct listing){list, wanted}, err);
}

int ncref_keys_delete(struct ncref_map *list, struct ncref_folder folder, int status,
                      struct ncref_error *err)
{
    const char **keys = calloc(list->count + 1, sizeof *keys);
    for (size_t i = 0; keys && i < list->count; i++)
        keys[i] = list->entries[i].key;
    if (status == NC_NOERR && list->count > 0)
        status = keys ? ncref_io_delete(folder.settings, folder.location, keys, list->count, err)
                      : NCREF_FAIL_MEMORY(err);
    free(keys);
    ncref_map_reset(list, NULL);
    return status;
}

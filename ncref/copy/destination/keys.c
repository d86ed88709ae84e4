#include "copy/destination/keys.h"

#include "copy/plan/region.h"
#include "sources/zarr/store.h"

#include <stdlib.h>
#include <string.h>

size_t ncref_key_depth(const char *key)
{
    size_t depth = *key != '\0';
    for (; *key; key++)
        depth += *key == '/';
    return depth;
}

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

bool ncref_key_opens_store(const char *key)
{
    return ncref_key_makes_node(key) || strcmp(ncref_key_leaf(key), ".zmetadata") == 0;
}

const struct ncref_map_entry *ncref_key_find_folder(const struct ncref_map *folders,
                                                    const char *key, const char **rest)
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
    return found;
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
        uint64_t chunks = array->sharding ? array->sharding->chunks_per_shard[axis] : 1;
        uint64_t objects = ncref_ceil_div(array->grid[axis], chunks);
        char *end = NULL;
        uint64_t position = strtoull(text + strspn(text, "c/."), &end, 10);
        if (position >= objects)
            return false;
        text = end;
        *object = *object * objects + position;
        first_chunk[axis] = position * chunks;
    }
    struct ncref_buf key = {0};
    ncref_chunk_key(array, ncref_grid_number(array->rank, array->grid, first_chunk), &key);
    bool is_same = !key.failed && strcmp(key.data, name) == 0;
    ncref_buf_reset(&key);
    return is_same;
}

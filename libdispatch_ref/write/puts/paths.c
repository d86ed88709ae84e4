#include "write/puts/paths.h"

#include <stdlib.h>

struct ncref_put_array *ncref_put_paths_array(struct ncref_put_paths *paths,
                                              const struct ncref_var *var)
{
    if (!NCREF_RESERVE(paths->arrays, paths->capacity, var->index + 1))
        return NULL;
    while (paths->count <= var->index)
        paths->arrays[paths->count++] = NULL;
    struct ncref_put_array **array = &paths->arrays[var->index];
    if (!*array && (*array = calloc(1, sizeof **array))) {
        (*array)->var = var;
        ncref_list_init(&(*array)->held);
    }
    return *array;
}

/* Runs for every put, so it makes no string. */
static bool is_in_place(const struct ncref_put_array *array)
{
    const char *group = array->var->group->path + 1;
    size_t size = strlen(group);
    const char *path = array->path;
    return path && (size == 0 || (strncmp(path, group, size) == 0 && path[size++] == '/')) &&
           strcmp(path + size, array->var->name) == 0;
}

/* Whether no objects can lie in its way. */
static bool is_unused(const struct ncref_put_paths *paths, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        const struct ncref_map_entry *above =
            ncref_map_find(&paths->used, path, (size_t)(slash - path));
        if (above && above->value)
            return false;
    }
    return !ncref_map_find(&paths->used, path, strlen(path));
}

struct move {
    struct ncref_put_cache *cache;
    struct ncref_put_array *array;
    const char *from;
    struct ncref_map old_keys;
};

static int move_object(void *context, const uint64_t *at, struct ncref_error *err)
{
    struct move *move = context;
    char *key = ncref_put_array_key(move->array, move->from, at);
    int status = key ? ncref_map_put(&move->old_keys, key, NULL, err) : NCREF_FAIL_MEMORY(err);
    free(key);
    NCREF_TRY(status);
    struct ncref_put_object *object = NULL;
    NCREF_TRY(ncref_put_cache_object(move->cache, move->array, at, move->from, &object, err));
    object->is_changed = true;
    return ncref_put_cache_release(move->cache, object, err);
}

/* Leaves all of the array's objects in the destination, under its old path, and the store hidden.
 */
static int prepare_move(struct ncref_put_cache *cache, struct ncref_put_array *array,
                        struct ncref_error *err)
{
    if (array->has_sent)
        NCREF_LIST_EACH (link, &array->held)
            NCREF_TRY(ncref_put_cache_release(
                cache, NCREF_CONTAINER_OF(link, struct ncref_put_object, in_array), err));
    if (array->has_sent || array->is_shown)
        NCREF_TRY(ncref_sender_drain(&cache->sender, err));
    return array->is_shown ? ncref_destination_hide(cache->sender.destination, err) : NC_NOERR;
}

/* Takes `path` over, which is null if memory ran out. */
static int move_array(struct ncref_put_paths *paths, struct ncref_put_array *array, char *path,
                      struct ncref_error *err)
{
    struct ncref_put_cache *cache = paths->cache;
    int status = path ? ncref_map_put(&paths->used, path, array, err) : NCREF_FAIL_MEMORY(err);
    for (const char *slash = path; status == NC_NOERR && (slash = strchr(slash, '/')); slash++)
        if (!ncref_map_add(&paths->used, path, (size_t)(slash - path)))
            status = NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = prepare_move(cache, array, err);
    char *from = array->path;
    array->path = path;
    struct move move = {.cache = cache, .array = array, .from = from};
    if (status == NC_NOERR && array->has_sent)
        status = ncref_put_array_each(array, move_object, &move, err);
    if (status == NC_NOERR && array->has_sent)
        status = ncref_sender_drain(&cache->sender, err);
    free(from);
    return ncref_keys_delete(&move.old_keys, cache->sender.uploads.folder, status, err);
}

static char *own_path(const struct ncref_put_array *array)
{
    return ncref_member_path(array->var->group, array->var->name);
}

/* Arrays may have swapped their names. So one whose path may be taken first goes to a path that no
 * variable can have, and moves on once all others have left theirs. */
static int settle_all(struct ncref_put_paths *paths, struct ncref_error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct ncref_put_array *array = paths->arrays[i];
        if (!array || is_in_place(array))
            continue;
        char *path = own_path(array);
        if (path && !is_unused(paths, path)) {
            free(path);
            path = ncref_format(".ncref-moved-%zu", i);
        }
        NCREF_TRY(move_array(paths, array, path, err));
    }
    for (size_t i = 0; i < paths->count; i++)
        if (paths->arrays[i] && !is_in_place(paths->arrays[i]))
            NCREF_TRY(move_array(paths, paths->arrays[i], own_path(paths->arrays[i]), err));
    return NC_NOERR;
}

int ncref_put_paths_settle(struct ncref_put_paths *paths, struct ncref_put_array *array,
                           struct ncref_error *err)
{
    if (array && is_in_place(array))
        return NC_NOERR;
    char *path = array ? own_path(array) : NULL;
    if (path && is_unused(paths, path))
        return move_array(paths, array, path, err);
    free(path);
    return settle_all(paths, err);
}

void ncref_put_paths_reset(struct ncref_put_paths *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct ncref_put_array *array = paths->arrays[i];
        if (!array)
            continue;
        ncref_put_array_unfix(array);
        free(array->path);
        free(array);
    }
    free(paths->arrays);
    ncref_map_reset(&paths->used, NULL);
}

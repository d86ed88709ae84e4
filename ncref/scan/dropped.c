/* Tells the user of a name in --drop that has no effect. */
#include "scan/sources.h"

#include "base/log.h"
#include "sources/zarr/import.h"

#include <stdlib.h>
#include <string.h>

/* `word` is a name, or a path with or without the first slash, which `path` lacks. */
static bool names_path(const char *word, const char *path, size_t size)
{
    const char *slash = memrchr(path, '/', size);
    if (slash != NULL && strchr(word, '/') == NULL) {
        size -= (size_t)(slash + 1 - path);
        path = slash + 1;
    }
    word += *word == '/';
    return strlen(word) == size && strncmp(word, path, size) == 0;
}

bool ncref_scan_has_dropped(const struct ncref_store *store, const char *word)
{
    const char *line =
        ncref_json_member_text(ncref_store_node_at(store, 0)->attributes, NCREF_DROPPED);
    for (const char *end; line != NULL && (end = strchr(line, '\n')) != NULL; line = end + 1)
        if (names_path(word, line, (size_t)(end - line)))
            return true;
    return false;
}

/* A set comes whole, and the join leaves its variables out. */
static int names_held(const char *word, struct ncref_store *store, bool *is_found,
                      struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    NCREF_TRY(ncref_dataset_import(store, &dataset, err));
    for (size_t i = 0; i < dataset->var_count; i++)
        *is_found |= ncref_names_list(word, dataset->vars[i]->group->path, dataset->vars[i]->name);
    ncref_dataset_free(dataset);
    return NC_NOERR;
}

static int check_word(const struct ncref_sources *sources, const char *word,
                      struct ncref_error *err)
{
    bool is_found = false;
    for (size_t i = 0; i < sources->count && !is_found; i++) {
        is_found = ncref_scan_has_dropped(sources->items[i].store, word);
        if (sources->items[i].is_set)
            NCREF_TRY(names_held(word, sources->items[i].store, &is_found, err));
    }
    if (!is_found)
        ncref_log(NCREF_LOG_ERROR, "--drop: no source that was read has a variable \"%s\"", word);
    return NC_NOERR;
}

int ncref_sources_check_drop(const struct ncref_sources *sources, const char *list,
                             struct ncref_error *err)
{
    while (list != NULL && *(list += strspn(list, ", ")) != '\0') {
        size_t size = strcspn(list, ",");
        char *word = strndup(list, size);
        int status = word != NULL ? check_word(sources, word, err) : NCREF_FAIL_MEMORY(err);
        free(word);
        NCREF_TRY(status);
        list += size;
    }
    for (size_t i = 0; i < sources->count; i++)
        if (!sources->items[i].is_set)
            ncref_json_remove_member(ncref_store_node_at(sources->items[i].store, 0)->attributes,
                                     NCREF_DROPPED);
    return NC_NOERR;
}

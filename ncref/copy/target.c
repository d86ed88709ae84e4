#include "copy/target.h"

#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "refs/store.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TEXT_BYTES (64 * NCREF_KIB)
#define KEYS_AT_ONCE 16384
#define MOST_ROUNDS 8

int ncref_target_put(const char *folder, const char *key, const char *text, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    int status = ncref_io_put(location, text, strlen(text), NCREF_WRITE_DURABLE, err);
    free(location);
    return status;
}

int ncref_target_get(const char *folder, const char *key, struct ncref_block *text,
                     struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    struct ncref_request request = {
        .location = location, .span = NCREF_SPAN_WHOLE, .length = MOST_TEXT_BYTES};
    int status = ncref_io_run(&request, 1, err);
    if (status == NC_NOERR)
        *text = request.body;
    else
        ncref_block_reset(&request.body);
    free(location);
    return status;
}

int ncref_doomed_add(struct ncref_doomed *doomed, const char *key, struct ncref_error *err)
{
    char *copy =
        NCREF_RESERVE(doomed->keys, doomed->capacity, doomed->count + 1) ? strdup(key) : NULL;
    if (!copy)
        return NCREF_FAIL_MEMORY(err);
    doomed->keys[doomed->count++] = copy;
    return NC_NOERR;
}

static int delete_run(const struct ncref_doomed *doomed, size_t first, size_t end,
                      struct ncref_error *err)
{
    return first == end ? NC_NOERR
                        : ncref_io_delete(doomed->folder, (const char *const *)doomed->keys + first,
                                          end - first, err);
}

static void forget(struct ncref_doomed *doomed)
{
    for (size_t i = 0; i < doomed->count; i++)
        free(doomed->keys[i]);
    free(doomed->keys);
    *doomed = (struct ncref_doomed){.folder = doomed->folder};
}

int ncref_doomed_delete(struct ncref_doomed *doomed, int status, struct ncref_error *err)
{
    if (status == NC_NOERR)
        status = delete_run(doomed, 0, doomed->count, err);
    forget(doomed);
    return status;
}

struct clearing {
    struct ncref_doomed doomed;
    const char *spared;
    bool has_found;
};

static const char *leaf_of(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

/* Attributes alone open nothing, and go with the chunks. */
static int visit_metadata(void *context, const struct ncref_folder_entry *entry,
                          struct ncref_error *err)
{
    const char *leaf = leaf_of(entry->name);
    bool opens = strcmp(leaf, ".zmetadata") == 0 ||
                 (ncref_key_is_metadata(leaf, strlen(leaf)) && strcmp(leaf, ".zattrs") != 0);
    return opens ? ncref_doomed_add(&((struct clearing *)context)->doomed, entry->name, err)
                 : NC_NOERR;
}

static int depth_of(const char *key)
{
    int depth = 0;
    for (; *key; key++)
        depth += *key == '/';
    return depth;
}

static int by_depth(const void *a, const void *b)
{
    return depth_of(*(char *const *)a) - depth_of(*(char *const *)b);
}

static int delete_by_depth(const struct ncref_doomed *doomed, struct ncref_error *err)
{
    if (doomed->count > 0)
        qsort(doomed->keys, doomed->count, sizeof *doomed->keys, by_depth);
    for (size_t first = 0, end = 0; first < doomed->count; first = end) {
        while (end < doomed->count && by_depth(&doomed->keys[first], &doomed->keys[end]) == 0)
            end++;
        NCREF_TRY(delete_run(doomed, first, end, err));
    }
    return NC_NOERR;
}

static int visit_rest(void *context, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    struct clearing *clearing = context;
    if (strcmp(entry->name, clearing->spared) == 0)
        return NC_NOERR;
    clearing->has_found = true;
    NCREF_TRY(ncref_doomed_add(&clearing->doomed, entry->name, err));
    return clearing->doomed.count < KEYS_AT_ONCE
               ? NC_NOERR
               : ncref_doomed_delete(&clearing->doomed, NC_NOERR, err);
}

/* A listing need not be exact while its entries vanish, so it is repeated until it is empty. */
static int delete_rest(struct clearing *clearing, struct ncref_error *err)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        clearing->has_found = false;
        int status =
            ncref_io_list(clearing->doomed.folder, NCREF_DESCENDANTS, visit_rest, clearing, err);
        NCREF_TRY(ncref_doomed_delete(&clearing->doomed, status, err));
        if (!clearing->has_found)
            return NC_NOERR;
    }
    return NCREF_FAIL(err, NC_EIO, "%s does not become empty; is something else writing to it?",
                      ncref_location_shown(clearing->doomed.folder).text);
}

/* Such as "c", "7", "0.12.3" and "c.0.1", and zarr-python's "0.1.HEX.partial" after a kill. */
static bool is_chunk_name(const char *leaf)
{
    const char *suffix = strrchr(leaf, '.');
    leaf += *leaf == 'c' && (leaf[1] == '\0' || leaf[1] == '.');
    return leaf[strspn(leaf, "0123456789.")] == '\0' || (suffix && strcmp(suffix, ".partial") == 0);
}

static int refuse_foreign(void *folder, const struct ncref_folder_entry *entry,
                          struct ncref_error *err)
{
    static const char *const prefixes[] = {".zmetadata", ".ncz", ".ncref-", ".DS_Store"};
    const char *leaf = leaf_of(entry->name);
    bool is_own = is_chunk_name(leaf) || ncref_key_is_metadata(leaf, strlen(leaf));
    for (size_t i = 0; i < NCREF_COUNT_OF(prefixes); i++)
        is_own |= strncmp(leaf, prefixes[i], strlen(prefixes[i])) == 0;
    if (is_own)
        return NC_NOERR;
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s holds %s, which is no part of a Zarr store, so it is left alone; move or "
                      "delete that first",
                      ncref_location_shown(folder).text, entry->name);
}

int ncref_target_check_only_zarr(const char *folder, struct ncref_error *err)
{
    return ncref_io_list(folder, NCREF_DESCENDANTS, refuse_foreign, (char *)folder, err);
}

int ncref_target_clear(const char *folder, const char *spared, struct ncref_error *err)
{
    struct clearing clearing = {.doomed.folder = folder, .spared = spared};
    int status = ncref_io_list(folder, NCREF_DESCENDANTS, visit_metadata, &clearing, err);
    if (status == NC_NOERR)
        status = delete_by_depth(&clearing.doomed, err);
    forget(&clearing.doomed);
    return status == NC_NOERR ? delete_rest(&clearing, err) : status;
}

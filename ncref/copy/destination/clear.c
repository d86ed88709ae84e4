#include "copy/destination/clear.h"

#include "copy/destination/keys.h"
#include "copy/destination/lock.h"
#include "copy/destination/marker.h"
#include "io/list.h"
#include "io/local/errors.h"
#include "io/local/folder.h"
#include "io/write.h"

#include <stdlib.h>
#include <unistd.h>

#define KEYS_AT_ONCE 16384
#define MOST_ROUNDS 8

struct clearing {
    struct ncref_keys doomed;
    const struct ncref_inventory *inventory;
    bool has_found;
};

/* Attributes alone open nothing, and go with the chunks. */
static int visit_metadata(void *context, const struct ncref_folder_entry *entry,
                          struct ncref_error *err)
{
    struct clearing *clearing = context;
    return ncref_key_opens_store(entry->name) &&
                   ncref_inventory_has(clearing->inventory, entry->name)
               ? ncref_keys_add(&clearing->doomed, entry->name, err)
               : NC_NOERR;
}

static int by_depth(const void *a, const void *b)
{
    return (int)ncref_key_depth(*(char *const *)a) - (int)ncref_key_depth(*(char *const *)b);
}

static int delete_by_depth(const struct ncref_keys *doomed, struct ncref_error *err)
{
    if (doomed->count > 0)
        qsort(doomed->keys, doomed->count, sizeof *doomed->keys, by_depth);
    for (size_t first = 0, end = 0; first < doomed->count; first = end) {
        while (end < doomed->count && by_depth(&doomed->keys[first], &doomed->keys[end]) == 0)
            end++;
        NCREF_TRY(ncref_io_delete(ncref_settings_current(), doomed->folder,
                                  (const char *const *)doomed->keys + first, end - first, err));
    }
    return NC_NOERR;
}

static int visit_rest(void *context, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    struct clearing *clearing = context;
    if (!ncref_inventory_has(clearing->inventory, entry->name))
        return NC_NOERR;
    clearing->has_found = true;
    NCREF_TRY(ncref_keys_add(&clearing->doomed, entry->name, err));
    return clearing->doomed.count < KEYS_AT_ONCE
               ? NC_NOERR
               : ncref_keys_delete(&clearing->doomed, NC_NOERR, err);
}

/* A listing need not be exact while its entries vanish, so it is repeated until it is empty. */
static int delete_rest(struct clearing *clearing, struct ncref_error *err)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        clearing->has_found = false;
        int status = ncref_io_list(ncref_settings_current(), clearing->doomed.folder,
                                   NCREF_DESCENDANTS, visit_rest, clearing, err);
        NCREF_TRY(ncref_keys_delete(&clearing->doomed, status, err));
        if (!clearing->has_found)
            return NC_NOERR;
    }
    return NCREF_FAIL(err, NC_EIO, "%s does not become empty; is something else writing to it?",
                      ncref_location_shown(clearing->doomed.folder).text);
}

int ncref_clear_store(const char *folder, const struct ncref_inventory *inventory,
                      struct ncref_error *err)
{
    struct clearing clearing = {.doomed.folder = folder, .inventory = inventory};
    NCREF_TRY(ncref_marker_write_void(folder, ncref_inventory_nodes(inventory), err));
    int status = ncref_io_list(ncref_settings_current(), folder, NCREF_DESCENDANTS, visit_metadata,
                               &clearing, err);
    if (status == NC_NOERR)
        status = delete_by_depth(&clearing.doomed, err);
    ncref_keys_forget(&clearing.doomed);
    NCREF_TRY(status);
    NCREF_TRY(delete_rest(&clearing, err));
    if (ncref_location_is_local(folder))
        ncref_folder_prune(folder);
    return NC_NOERR;
}

static int visit_bookkeeping(void *doomed, const struct ncref_folder_entry *entry,
                             struct ncref_error *err)
{
    bool is_own = ncref_key_is_lock(entry->name) || strcmp(entry->name, NCREF_COPY_MARKER) == 0;
    return is_own ? ncref_keys_add(doomed, entry->name, err) : NC_NOERR;
}

int ncref_clear_folder(const char *folder, struct ncref_error *err)
{
    struct ncref_keys doomed = {.folder = folder};
    int status = ncref_io_list(ncref_settings_current(), folder, NCREF_CHILDREN, visit_bookkeeping,
                               &doomed, err);
    NCREF_TRY(ncref_keys_delete(&doomed, status, err));
    return rmdir(folder) == 0 ? NC_NOERR : ncref_fail_errno(err, "delete it");
}

#include "write/destination/staging.h"

#include "io/local/draft.h"
#include "io/local/errors.h"
#include "io/local/folder_draft.h"
#include "io/location.h"
#include "write/destination/inventory.h"
#include "write/destination/marker.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int ncref_staging_init(struct ncref_staging *staging, struct ncref_error *err)
{
    const char *path = staging->destination.location;
    const char *name = ncref_key_leaf(path);
    staging->beside = ncref_format("%.*s.%s" NCREF_STAGING_NAME, (int)(name - path), path, name);
    staging->inside = ncref_format("%s/" NCREF_STAGING_NAME, path);
    staging->aside =
        staging->beside ? ncref_format("%s" NCREF_ASIDE_SUFFIX, staging->beside) : NULL;
    staging->moving = ncref_format("%s/.ncref-moving", path);
    return staging->aside && staging->inside && staging->moving ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

void ncref_staging_reset(struct ncref_staging *staging)
{
    free(staging->beside);
    free(staging->inside);
    free(staging->aside);
    free(staging->moving);
}

bool ncref_staging_has(const struct ncref_staging *staging, const char *path)
{
    struct stat info;
    return path && lstat(path, &info) == 0 && S_ISDIR(info.st_mode) &&
           (path == staging->inside || path == staging->moving || info.st_uid == geteuid());
}

/* rename replaces nothing but an empty folder. */
void ncref_staging_restore(const struct ncref_staging *staging)
{
    if (ncref_staging_has(staging, staging->aside) && ncref_staging_has(staging, staging->beside))
        (void)rename(staging->aside, staging->destination.location);
}

/* A swap would take the folder from its owner, or from under the user's shell. */
static bool may_be_swapped(const char *destination)
{
    struct stat info;
    struct stat working;
    return stat(destination, &info) == 0 && info.st_uid == geteuid() &&
           (stat(".", &working) != 0 || working.st_ino != info.st_ino ||
            working.st_dev != info.st_dev);
}

/* Made inside, the folder inherits the destination's default ACL and striping. It can be moved out
 * only if the parent is writable and on the same mount, which a swap needs too. */
int ncref_staging_open(const struct ncref_staging *staging, const char **path,
                       struct ncref_error *err)
{
    *path = ncref_staging_has(staging, staging->beside) ? staging->beside : staging->inside;
    if (ncref_staging_has(staging, *path))
        return NC_NOERR;
    if (mkdir(staging->inside, ACCESSPERMS) != 0)
        return ncref_fail_errno_at(err, staging->inside, "write");
    ncref_inherit_access(staging->destination.location, staging->inside, S_IFDIR);
    if (may_be_swapped(staging->destination.location) &&
        rename(staging->inside, staging->beside) == 0)
        *path = staging->beside;
    return NC_NOERR;
}

static struct ncref_folder folder_at(const struct ncref_staging *staging, const char *path)
{
    return (struct ncref_folder){path, staging->destination.settings};
}

static int move_entry(const struct ncref_staging *staging, const char *name,
                      struct ncref_error *err)
{
    char *from = ncref_format("%s/%s", staging->moving, name);
    char *to = ncref_format("%s/%s", staging->destination.location, name);
    int status = from && to ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && rename(from, to) != 0)
        status = ncref_fail_errno_at(err, from, "move it up");
    free(from);
    free(to);
    return status;
}

int ncref_staging_move_up(const struct ncref_staging *staging, struct ncref_error *err)
{
    struct ncref_keys names = {0};
    int status =
        ncref_keys_list(&names, folder_at(staging, staging->moving), NCREF_CHILDREN, NULL, err);
    /* The documents that make the store open go last. */
    for (int opens = 0; opens <= 1 && status == NC_NOERR; opens++) {
        status = ncref_folder_sync(staging->destination, err);
        for (size_t i = 0; i < names.count && status == NC_NOERR; i++)
            if (ncref_key_opens_store(names.keys[i]) == opens)
                status = move_entry(staging, names.keys[i], err);
    }
    ncref_keys_reset(&names);
    NCREF_TRY(status);
    return rmdir(staging->moving) == 0 ? NC_NOERR
                                       : ncref_fail_errno_at(err, staging->moving, "delete");
}

static int take_inventory(const struct ncref_staging *staging, struct ncref_folder folder,
                          struct ncref_inventory *inventory, struct ncref_error *err)
{
    struct ncref_item *marker = NULL;
    NCREF_TRY(ncref_marker_read(folder, &marker, err));
    int status = ncref_inventory_take(inventory, folder, marker, staging->output, err);
    ncref_json_free(marker);
    return status;
}

static bool is_lock_or_marker(const char *key)
{
    return ncref_key_is_lock(key) || strcmp(key, NCREF_COPY_MARKER) == 0;
}

static int delete_folder(const struct ncref_inventory *inventory, struct ncref_folder folder,
                         struct ncref_error *err)
{
    NCREF_TRY(ncref_inventory_delete(inventory, folder, err));
    struct ncref_keys keys = {0};
    int status = ncref_keys_list(&keys, folder, NCREF_CHILDREN, is_lock_or_marker, err);
    NCREF_TRY(ncref_keys_delete(&keys, folder, status, err));
    return rmdir(folder.location) == 0 ? NC_NOERR : ncref_fail_errno(err, "delete it");
}

/* Deletes one of the folders if it exists. The new store is complete by now, so a failure is only
 * worth a note. `known` is the folder's inventory, or null. */
static void discard(const struct ncref_staging *staging, const char *path,
                    const struct ncref_inventory *known)
{
    if (!ncref_staging_has(staging, path))
        return;
    struct ncref_error err;
    struct ncref_inventory taken = {0};
    if ((!known && take_inventory(staging, folder_at(staging, path), &taken, &err) != NC_NOERR) ||
        delete_folder(known ? known : &taken, folder_at(staging, path), &err) != NC_NOERR)
        ncref_observer_note(staging->observer, "the copy is complete, but %s is left over: %s",
                            ncref_location_shown(path).text, err.text);
    ncref_inventory_reset(&taken);
}

static int replace(const struct ncref_staging *staging, const struct ncref_inventory *old,
                   struct ncref_lock *lock, struct ncref_error *err)
{
    const char *staged = lock->folder.location;
    if (staged == staging->beside) {
        discard(staging, staging->aside, NULL);
        int status = ncref_folder_draft_commit(staged, staging->destination.location, err);
        if (status == NC_NOERR) {
            NCREF_TRY(ncref_folder_sync(staging->destination, err));
            NCREF_TRY(ncref_lock_release(lock, NULL, err));
            discard(staging, staging->beside, old);
            return NC_NOERR;
        }
        if (ncref_staging_has(staging, staging->aside)) /* the swap stopped halfway */
            return status;
    }
    NCREF_TRY(ncref_inventory_delete(old, staging->destination, err));
    NCREF_TRY(ncref_lock_release(lock, NULL, err));
    if (rename(staged, staging->moving) != 0)
        return ncref_fail_errno_at(err, staged, "move it");
    return ncref_staging_move_up(staging, err);
}

int ncref_staging_commit(const struct ncref_staging *staging, struct ncref_lock *lock,
                         struct ncref_lock *destination_lock, struct ncref_error *err)
{
    /* The old store may have been given files while the new one was built. */
    struct ncref_inventory old = {0};
    int status = take_inventory(staging, staging->destination, &old, err);
    if (status == NC_NOERR)
        status = ncref_lock_check(destination_lock, err);
    if (status == NC_NOERR)
        status = replace(staging, &old, lock, err);
    ncref_inventory_reset(&old);
    return status;
}

void ncref_staging_tidy(const struct ncref_staging *staging)
{
    discard(staging, staging->aside, NULL);
    discard(staging, staging->beside, NULL);
    discard(staging, staging->inside, NULL);
}

/* The hidden folder in which the replacement of a local store is built, and how it gets in place.
 *
 * It lies beside the destination, and the two are swapped at once. Where the destination must stay
 * the folder that it is, such as a mount point, it lies inside, and its entries move up once the
 * old ones are deleted. The names are fixed, so that the next copy finds what a killed one left. */
#include "write/destination/steps.h"

#include "io/local/draft.h"
#include "io/local/errors.h"
#include "io/location.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct ncref_folder folder_at(const struct ncref_destination *destination,
                                     enum ncref_place place)
{
    return (struct ncref_folder){destination->paths[place], destination->settings};
}

bool ncref_staging_has(const struct ncref_destination *destination, enum ncref_place place)
{
    const char *path = destination->paths[place];
    struct stat info;
    return path && lstat(path, &info) == 0 && S_ISDIR(info.st_mode) &&
           (place == NCREF_INSIDE || place == NCREF_MOVING || info.st_uid == geteuid());
}

/* A swap would take the folder from its owner, or from under the user's shell. */
static bool may_be_swapped(const char *path)
{
    struct stat info;
    struct stat working;
    return stat(path, &info) == 0 && info.st_uid == geteuid() &&
           (stat(".", &working) != 0 || working.st_ino != info.st_ino ||
            working.st_dev != info.st_dev);
}

/* Made inside, the folder inherits the destination's default ACL and striping. It can be moved out
 * only if the parent is writable and on the same mount, which a swap needs too. */
int ncref_staging_open(struct ncref_destination *destination, struct ncref_error *err)
{
    char *const *paths = destination->paths;
    enum ncref_place *place = &destination->state.place;
    *place = ncref_staging_has(destination, NCREF_BESIDE) ? NCREF_BESIDE : NCREF_INSIDE;
    if (ncref_staging_has(destination, *place))
        return NC_NOERR;
    if (mkdir(paths[NCREF_INSIDE], ACCESSPERMS) != 0)
        return ncref_fail_errno_at(err, paths[NCREF_INSIDE], "write");
    ncref_inherit_access(paths[NCREF_FINAL], paths[NCREF_INSIDE], S_IFDIR);
    if (may_be_swapped(paths[NCREF_FINAL]) && rename(paths[NCREF_INSIDE], paths[NCREF_BESIDE]) == 0)
        *place = NCREF_BESIDE;
    return NC_NOERR;
}

static int move_entry(char *const *paths, const char *name, struct ncref_error *err)
{
    char *from = ncref_key_in(paths[NCREF_MOVING], name);
    char *to = ncref_key_in(paths[NCREF_FINAL], name);
    int status = from && to ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && rename(from, to) != 0)
        status = ncref_fail_errno_at(err, from, "move it up");
    free(from);
    free(to);
    return status;
}

int ncref_staging_move_up(const struct ncref_destination *destination, struct ncref_error *err)
{
    struct ncref_folder moving = folder_at(destination, NCREF_MOVING);
    struct ncref_map names = {0};
    int status = ncref_keys_list(&names, moving, NCREF_CHILDREN, NULL, err);
    /* The documents that make the store open go last. */
    for (size_t level = 0; level <= 1 && status == NC_NOERR; level++) {
        status = ncref_folder_sync(folder_at(destination, NCREF_FINAL), err);
        for (size_t i = 0; i < names.count && status == NC_NOERR; i++)
            if (ncref_key_level(names.entries[i].key) == level)
                status = move_entry(destination->paths, names.entries[i].key, err);
    }
    ncref_map_reset(&names, NULL);
    if (status == NC_NOERR && rmdir(moving.location) != 0)
        return ncref_fail_errno_at(err, moving.location, "delete");
    return status;
}

static int take_inventory(const struct ncref_destination *destination, enum ncref_place place,
                          struct ncref_inventory *inventory, struct ncref_error *err)
{
    struct ncref_folder folder = folder_at(destination, place);
    struct ncref_item *marker = NULL;
    NCREF_TRY(ncref_key_get_json(folder, NCREF_COPY_MARKER, &marker, err));
    int status = ncref_inventory_take(inventory, folder, marker, destination->output, err);
    ncref_json_free(marker);
    return status;
}

static int delete_folder(const struct ncref_inventory *inventory, struct ncref_folder folder,
                         struct ncref_error *err)
{
    NCREF_TRY(ncref_inventory_delete(inventory, folder, err));
    struct ncref_map keys = {0};
    int status = ncref_keys_list(&keys, folder, NCREF_CHILDREN, ncref_key_is_lock_or_marker, err);
    NCREF_TRY(ncref_keys_delete(&keys, folder, status, err));
    return rmdir(folder.location) == 0 ? NC_NOERR : ncref_fail_errno(err, "delete it");
}

/* Deletes one of the folders if it exists. The new store is complete by now, so a failure is only
 * worth a note. `known` is the folder's inventory, or null. */
static void discard(const struct ncref_destination *destination, enum ncref_place place,
                    const struct ncref_inventory *known)
{
    if (!ncref_staging_has(destination, place))
        return;
    struct ncref_error err;
    struct ncref_inventory taken = {0};
    if ((!known && take_inventory(destination, place, &taken, &err) != NC_NOERR) ||
        delete_folder(known ? known : &taken, folder_at(destination, place), &err) != NC_NOERR)
        ncref_observer_note(destination->observer, "the copy is complete, but %s is left over: %s",
                            ncref_location_shown(destination->paths[place]).text, err.text);
    ncref_inventory_reset(&taken);
}

/* Both folders hold a lock's file of the same name, so the destination stays locked throughout. */
static int replace(struct ncref_destination *destination, struct ncref_inventory *old,
                   struct ncref_error *err)
{
    struct ncref_folder final = folder_at(destination, NCREF_FINAL);
    const char *staged = destination->folder.location;
    /* The old store may have been given files while the new one was built. */
    NCREF_TRY(take_inventory(destination, NCREF_FINAL, old, err));
    NCREF_TRY(ncref_lock_check(&destination->final_lock, err));
    if (destination->state.place == NCREF_BESIDE) {
        discard(destination, NCREF_ASIDE, NULL);
        int status = ncref_folder_draft_commit(staged, final.location, err);
        if (status == NC_NOERR) {
            NCREF_TRY(ncref_folder_sync(final, err));
            NCREF_TRY(ncref_lock_release(&destination->staging_lock, NULL, err));
            discard(destination, NCREF_BESIDE, old);
            return NC_NOERR;
        }
        if (ncref_staging_has(destination, NCREF_ASIDE)) /* the swap stopped halfway */
            return status;
    }
    NCREF_TRY(ncref_inventory_delete(old, final, err));
    NCREF_TRY(ncref_lock_release(&destination->staging_lock, NULL, err));
    if (rename(staged, destination->paths[NCREF_MOVING]) != 0)
        return ncref_fail_errno_at(err, staged, "move it");
    return ncref_staging_move_up(destination, err);
}

int ncref_staging_finish(struct ncref_destination *destination, struct ncref_error *err)
{
    struct ncref_inventory old = {0};
    int status =
        destination->state.place == NCREF_FINAL ? NC_NOERR : replace(destination, &old, err);
    ncref_inventory_reset(&old);
    NCREF_TRY(status);
    destination->lock = &destination->final_lock;
    destination->state.place = NCREF_FINAL;
    destination->folder = folder_at(destination, NCREF_FINAL);
    discard(destination, NCREF_ASIDE, NULL);
    discard(destination, NCREF_BESIDE, NULL);
    discard(destination, NCREF_INSIDE, NULL);
    return NC_NOERR;
}

void ncref_destination_abandon(struct ncref_destination *destination)
{
    struct ncref_error ignored;
    struct ncref_inventory own = {0};
    if (ncref_lock_check(destination->lock, &ignored) == NC_NOERR &&
        take_inventory(destination, destination->state.place, &own, &ignored) == NC_NOERR &&
        ncref_inventory_delete(&own, destination->folder, &ignored) == NC_NOERR &&
        ncref_lock_release(destination->lock, NCREF_COPY_MARKER, &ignored) == NC_NOERR &&
        ncref_location_is_local(destination->folder.location))
        (void)rmdir(destination->folder.location);
    ncref_inventory_reset(&own);
}

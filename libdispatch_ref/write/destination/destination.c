/* Locking a destination, and deciding what becomes of what is there. */
#include "write/destination/steps.h"

#include "io/local/draft.h"
#include "io/local/errors.h"
#include "io/location.h"
#include "io/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>

int ncref_destination_init(struct ncref_destination *destination, struct ncref_error *err)
{
    char **paths = destination->paths;
    destination->lock = &destination->final_lock;
    NCREF_TRY(ncref_location_from_user(destination->typed, &paths[NCREF_FINAL], err));
    char *path = paths[NCREF_FINAL];
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/'; size--)
        path[size - 1] = '\0';
    if (!ncref_location_is_local(path))
        return ncref_io_check_writable(path, err);

    const char *name = ncref_key_leaf(path);
    char *beside = ncref_format("%.*s.%s" NCREF_STAGING_NAME, (int)(name - path), path, name);
    paths[NCREF_BESIDE] = beside;
    paths[NCREF_INSIDE] = ncref_format("%s/" NCREF_STAGING_NAME, path);
    paths[NCREF_ASIDE] = beside ? ncref_format("%s" NCREF_ASIDE_SUFFIX, beside) : NULL;
    paths[NCREF_MOVING] = ncref_format("%s/.ncref-moving", path);
    bool ok = paths[NCREF_INSIDE] && paths[NCREF_ASIDE] && paths[NCREF_MOVING];
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int lock_folder(struct ncref_destination *destination, struct ncref_error *err)
{
    destination->folder =
        (struct ncref_folder){destination->paths[destination->state.place], destination->settings};
    return ncref_lock_acquire(destination->lock, destination->folder, destination->state.id,
                              destination->observer, &destination->contents, err);
}

int ncref_destination_lock(struct ncref_destination *destination, struct ncref_error *err)
{
    const char *location = destination->paths[NCREF_FINAL];
    struct stat info;
    if (ncref_location_is_local(location) && stat(location, &info) == 0 && !S_ISDIR(info.st_mode))
        return NCREF_FAIL(err, NC_EEXIST, "%s is a file, and a Zarr store is a folder",
                          ncref_location_shown(location).text);
    if (getrandom(&destination->state.id, sizeof destination->state.id, 0) < 0)
        return ncref_fail_errno(err, "get a random number");
    if (destination->grows)
        snprintf(destination->state.plan_digest.hex, sizeof destination->state.plan_digest.hex,
                 "%" PRIx64, destination->state.id);
    /* Put the old store back after half a swap. rename replaces nothing but an empty folder. */
    if (ncref_staging_has(destination, NCREF_ASIDE) && ncref_staging_has(destination, NCREF_BESIDE))
        (void)rename(destination->paths[NCREF_ASIDE], location);
    NCREF_TRY(lock_folder(destination, err));
    memcpy(destination->state.lock_name, destination->lock->name, NCREF_LOCK_NAME_BYTES);
    return NC_NOERR;
}

static int check_replaceable(const struct ncref_destination *destination, const char *mismatch,
                             struct ncref_error *err)
{
    const struct ncref_contents *contents = &destination->contents;
    struct ncref_shown shown = ncref_location_shown(destination->folder.location);
    if (!contents->has_marker && !contents->is_zarr && contents->has_other)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists and is not a Zarr store, so it is left alone",
                          shown.text);
    if ((contents->has_marker || contents->is_zarr) && destination->grows &&
        !destination->overwrites)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists; NC_CLOBBER replaces it", shown.text);
    if (contents->has_marker && !destination->overwrites)
        return NCREF_FAIL(err, NC_EEXIST,
                          "%s holds an unfinished copy %s; --overwrite starts it over", shown.text,
                          mismatch);
    if (contents->is_zarr && !destination->overwrites)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists; --overwrite replaces it", shown.text);
    return NC_NOERR;
}

static int delete_old_store(const struct ncref_destination *destination,
                            const struct ncref_inventory *old, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    ncref_abort_uploads(destination, ncref_inventory_has, old);
    NCREF_TRY(ncref_inventory_delete(old, destination->folder, err));
    return ncref_folder_sync(destination->folder, err);
}

/* Checks that the old store may go, and deletes it unless the new one is staged. */
static int make_room(const struct ncref_destination *destination, const struct ncref_item *marker,
                     bool stages, struct ncref_error *err)
{
    struct ncref_folder folder = destination->folder;
    if (destination->check_replacement)
        NCREF_TRY(destination->check_replacement(destination->context, folder.location,
                                                 destination->lock->name, err));
    struct ncref_inventory old = {0};
    int status = ncref_inventory_take(&old, folder, marker, destination->output, err);
    if (status == NC_NOERR && !stages)
        status = delete_old_store(destination, &old, err);
    ncref_inventory_reset(&old);
    return status;
}

/* A local store is replaced from a staging folder, which is then prepared like any other. */
static int start_from(struct ncref_destination *destination, const struct ncref_item *marker,
                      struct ncref_error *err)
{
    const char *mismatch = ncref_marker_mismatch(marker, &destination->state);
    if (!mismatch)
        return ncref_resume(destination, err);
    NCREF_TRY(check_replaceable(destination, mismatch, err));
    bool has_store = destination->contents.has_marker || destination->contents.is_zarr;
    bool stages = destination->state.place == NCREF_FINAL && destination->paths[NCREF_INSIDE] &&
                  (has_store || ncref_staging_has(destination, NCREF_BESIDE) ||
                   ncref_staging_has(destination, NCREF_INSIDE));
    if (has_store || destination->contents.has_drafts)
        NCREF_TRY(make_room(destination, marker, stages, err));
    if (!stages)
        return ncref_marker_update(destination, err);
    NCREF_TRY(ncref_staging_open(destination, err));
    destination->lock = &destination->staging_lock;
    NCREF_TRY(lock_folder(destination, err));
    return ncref_destination_prepare(destination, err);
}

int ncref_destination_prepare(struct ncref_destination *destination, struct ncref_error *err)
{
    if (ncref_staging_has(destination, NCREF_MOVING)) { /* a kill interrupted this */
        NCREF_TRY(ncref_staging_move_up(destination, err));
        destination->contents.has_marker = destination->contents.is_zarr = true;
    }
    struct ncref_item *marker = NULL;
    if (destination->contents.has_marker)
        NCREF_TRY(ncref_key_get_json(destination->folder, NCREF_COPY_MARKER, &marker, err));
    int status = start_from(destination, marker, err);
    ncref_json_free(marker);
    return status;
}

int ncref_destination_join(struct ncref_destination *destination, size_t share,
                           struct ncref_error *err)
{
    const char *location = destination->paths[NCREF_FINAL];
    const char *staged = destination->paths[destination->state.place];
    destination->folder = (struct ncref_folder){staged ? staged : location, destination->settings};
    NCREF_TRY(ncref_lock_release(destination->lock, NULL, err));
    bool is_absent = false;
    NCREF_TRY(
        ncref_lock_is_absent(destination->folder, destination->state.lock_name, &is_absent, err));
    if (is_absent)
        return NCREF_FAIL(err, NC_EINVAL,
                          "%s is another place for rank %zu than for rank 0; all ranks must "
                          "share the file system, or the settings for the bucket",
                          ncref_location_shown(location).text, share);
    return ncref_lock_join(destination->lock, destination->folder, destination->state.id, err);
}

int ncref_destination_invalidate(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    return ncref_marker_write(destination->folder, ncref_marker_new_nodes(destination->output),
                              false, err);
}

/* A lock that cannot be deleted is as harmless as a killed copy's. */
void ncref_destination_reset(struct ncref_destination *destination)
{
    struct ncref_error ignored;
    if (destination->lock == &destination->staging_lock &&
        ncref_staging_has(destination, destination->state.place))
        ncref_observer_note(destination->observer, "the unfinished copy is kept in %s",
                            ncref_location_shown(destination->folder.location).text);
    (void)ncref_lock_release(&destination->staging_lock, NULL, &ignored);
    (void)ncref_lock_release(&destination->final_lock, NULL, &ignored);
    for (int place = 0; place < NCREF_PLACES; place++)
        free(destination->paths[place]);
    ncref_map_reset(&destination->shown, free);
    ncref_json_free(destination->marked);
}

#include "write/destination/destination.h"

#include "io/local/errors.h"
#include "io/location.h"
#include "write/destination/inventory.h"
#include "write/destination/publish.h"
#include "write/destination/resume.h"

#include <sys/random.h>
#include <sys/stat.h>

static int name_folders(struct ncref_destination *destination, struct ncref_error *err)
{
    destination->folder = (struct ncref_folder){destination->location, destination->settings};
    destination->lock = &destination->location_lock;
    if (!ncref_location_is_local(destination->location))
        return NC_NOERR;
    destination->staging = (struct ncref_staging){.destination = destination->folder,
                                                  .output = destination->output,
                                                  .observer = destination->observer};
    return ncref_staging_init(&destination->staging, err);
}

static int lock_folder(struct ncref_destination *destination, struct ncref_error *err)
{
    return ncref_lock_acquire(destination->lock, destination->folder, destination->claim.copy_id,
                              destination->observer, &destination->contents, err);
}

int ncref_destination_lock(struct ncref_destination *destination, struct ncref_error *err)
{
    const char *location = destination->location;
    struct stat info;
    if (ncref_location_is_local(location) && stat(location, &info) == 0 && !S_ISDIR(info.st_mode))
        return NCREF_FAIL(err, NC_EEXIST, "%s is a file, and a Zarr store is a folder",
                          ncref_location_shown(location).text);
    if (getrandom(&destination->claim.copy_id, sizeof destination->claim.copy_id, 0) < 0)
        return ncref_fail_errno(err, "get a random number");
    NCREF_TRY(name_folders(destination, err));
    ncref_staging_restore(&destination->staging);
    return lock_folder(destination, err);
}

static int write_marker(const struct ncref_destination *destination,
                        const struct ncref_digests *digests, struct ncref_error *err)
{
    const struct ncref_output *output = destination->output;
    struct ncref_item *nodes = ncref_json_new_object();
    for (size_t i = 0; i < output->groups.count; i++)
        nodes = ncref_json_with(nodes, output->groups.entries[i].key, ncref_json_new_bool(false));
    for (size_t i = 0; i < output->arrays.count; i++)
        nodes = ncref_json_with(nodes, output->arrays.entries[i].key, ncref_json_new_bool(true));
    return ncref_marker_write(destination->folder, nodes, digests, err);
}

static int check_replaceable(const struct ncref_destination *destination, const char *mismatch,
                             struct ncref_error *err)
{
    const struct ncref_contents *contents = &destination->contents;
    struct ncref_shown shown = ncref_location_shown(destination->folder.location);
    if (!contents->has_marker && !contents->is_zarr && contents->has_other)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists and is not a Zarr store, so it is left alone",
                          shown.text);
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
    /* Only a copy that was stopped is likely to have left uploads behind. */
    ncref_abort_uploads(destination->folder, ncref_inventory_has, old,
                        destination->contents.has_marker ? destination->observer : NULL);
    NCREF_TRY(ncref_inventory_delete(old, destination->folder, err));
    return ncref_folder_sync(destination->folder, err);
}

/* Checks that the old store may go, and deletes it unless the new one is staged. */
static int make_way(const struct ncref_destination *destination, const struct ncref_item *marker,
                    bool stages, struct ncref_error *err)
{
    struct ncref_folder folder = destination->folder;
    NCREF_TRY(destination->check_replacement(destination->context, folder.location,
                                             destination->lock->name, err));
    struct ncref_inventory old;
    int status = ncref_inventory_take(&old, folder, marker, destination->output, err);
    if (status == NC_NOERR && !stages)
        status = delete_old_store(destination, &old, err);
    ncref_inventory_reset(&old);
    return status;
}

/* *stages tells that the new store is to be built in a staging folder, and not in this one. */
static int start_from(struct ncref_destination *destination, const struct ncref_item *marker,
                      bool *stages, struct ncref_error *err)
{
    const struct ncref_staging *staging = &destination->staging;
    const char *mismatch = ncref_marker_mismatch(marker, &destination->claim.digests);
    if (!mismatch)
        return ncref_resume(destination->output, destination->folder, destination->observer, err);
    NCREF_TRY(check_replaceable(destination, mismatch, err));
    bool has_store = destination->contents.has_marker || destination->contents.is_zarr;
    *stages = destination->folder.location == staging->destination.location &&
              (has_store || ncref_staging_has(staging, staging->beside) ||
               ncref_staging_has(staging, staging->inside));
    if (has_store || destination->contents.has_drafts)
        NCREF_TRY(make_way(destination, marker, *stages, err));
    return *stages ? NC_NOERR : write_marker(destination, &destination->claim.digests, err);
}

static int prepare_folder(struct ncref_destination *destination, bool *stages,
                          struct ncref_error *err)
{
    struct ncref_item *marker = NULL;
    if (destination->contents.has_marker)
        NCREF_TRY(ncref_marker_read(destination->folder, &marker, err));
    int status = start_from(destination, marker, stages, err);
    ncref_json_free(marker);
    return status;
}

int ncref_destination_prepare(struct ncref_destination *destination, struct ncref_error *err)
{
    const struct ncref_staging *staging = &destination->staging;
    if (ncref_staging_has(staging, staging->moving)) {
        NCREF_TRY(ncref_staging_move_up(staging, err));
        destination->contents.has_marker = destination->contents.is_zarr = true;
    }
    bool stages = false;
    NCREF_TRY(prepare_folder(destination, &stages, err));
    if (!stages)
        return NC_NOERR;
    NCREF_TRY(ncref_staging_open(staging, &destination->folder.location, err));
    destination->claim.is_staged_beside = destination->folder.location == staging->beside;
    destination->claim.is_staged_inside = destination->folder.location == staging->inside;
    destination->lock = &destination->staging_lock;
    NCREF_TRY(lock_folder(destination, err));
    return prepare_folder(destination, &stages, err);
}

int ncref_destination_join(struct ncref_destination *destination, const struct ncref_claim *claim,
                           size_t share, struct ncref_error *err)
{
    const struct ncref_staging *staging = &destination->staging;
    NCREF_TRY(name_folders(destination, err));
    if (staging->beside && (claim->is_staged_beside || claim->is_staged_inside))
        destination->folder.location = claim->is_staged_beside ? staging->beside : staging->inside;
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(destination->folder, &marker, err);
    if (status == NC_NOERR && ncref_marker_mismatch(marker, &claim->digests))
        status = NCREF_FAIL(err, NC_EINVAL,
                            "%s is another place for rank %zu than for rank 0; all ranks must "
                            "share the file system, or the settings for the bucket",
                            ncref_location_shown(destination->location).text, share);
    ncref_json_free(marker);
    if (status != NC_NOERR && status != NCREF_EDENIED) /* a bucket may allow writing alone */
        return status;
    return ncref_lock_join(destination->lock, destination->folder, claim->copy_id, err);
}

int ncref_destination_invalidate(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    return write_marker(destination, NULL, err);
}

/* Someone may have deleted the folder, lock and all, and another copy may have started there. That
 * one must fail too, since this one went on writing. */
static int check_marker(void *context, struct ncref_error *err)
{
    const struct ncref_destination *destination = context;
    struct ncref_folder folder = destination->folder;
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(folder, &marker, err);
    bool is_lost = status == NC_NOERR && ncref_marker_mismatch(marker, &destination->claim.digests);
    if (status == NCREF_EDENIED) /* a bucket may allow writing alone */
        status = NC_NOERR;
    const struct ncref_item *nodes = ncref_marker_nodes(marker);
    if (is_lost && nodes)
        status = ncref_marker_write(folder, ncref_json_copy(nodes), NULL, err);
    ncref_json_free(marker);
    if (status != NC_NOERR || !is_lost)
        return status;
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s: it was deleted, or another copy wrote to it, while this one ran; "
                      "start over with --overwrite",
                      ncref_location_shown(folder.location).text);
}

int ncref_destination_publish(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    NCREF_TRY(
        ncref_publish(destination->output, destination->folder, check_marker, destination, err));
    if (destination->lock == &destination->staging_lock) {
        NCREF_TRY(ncref_staging_commit(&destination->staging, destination->lock,
                                       &destination->location_lock, err));
        destination->lock = &destination->location_lock;
    }
    ncref_staging_tidy(&destination->staging);
    /* The marker goes last, so that the same command finishes what a kill leaves undone. */
    return ncref_lock_release(destination->lock, NCREF_COPY_MARKER, err);
}

/* A lock that cannot be deleted is as harmless as a killed copy's. */
void ncref_destination_reset(struct ncref_destination *destination)
{
    struct ncref_error ignored;
    if (destination->lock == &destination->staging_lock &&
        ncref_staging_has(&destination->staging, destination->folder.location))
        ncref_observer_note(destination->observer, "the unfinished copy is kept in %s",
                            ncref_location_shown(destination->folder.location).text);
    (void)ncref_lock_release(&destination->staging_lock, NULL, &ignored);
    (void)ncref_lock_release(&destination->location_lock, NULL, &ignored);
    ncref_staging_reset(&destination->staging);
}

#include "write/destination/destination.h"

#include "io/list.h"
#include "io/local/errors.h"
#include "io/local/folder_draft.h"
#include "write/destination/checkpoint.h"
#include "write/destination/inventory.h"
#include "write/destination/publish.h"
#include "write/destination/resume.h"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static int name_folders(struct ncref_destination *destination, struct ncref_error *err)
{
    destination->folder = destination->location;
    destination->lock = &destination->location_lock;
    return ncref_location_is_local(destination->location)
               ? ncref_staging_init(destination->settings, &destination->staging,
                                    destination->location, err)
               : NC_NOERR;
}

static int lock_folder(struct ncref_destination *destination, struct ncref_error *err)
{
    return ncref_lock_acquire(destination->settings, destination->lock, destination->folder,
                              destination->claim.copy_id, destination->observer,
                              &destination->contents, err);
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
    return ncref_marker_write(destination->settings, destination->folder, nodes, digests, err);
}

static int check_replaceable(const struct ncref_destination *destination, const char *mismatch,
                             struct ncref_error *err)
{
    const struct ncref_contents *contents = &destination->contents;
    struct ncref_shown shown = ncref_location_shown(destination->folder);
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
    ncref_abort_uploads(destination->settings, destination->folder, ncref_inventory_has, old,
                        destination->contents.has_marker ? destination->observer : NULL);
    NCREF_TRY(ncref_inventory_delete(old, destination->folder, err));
    return ncref_checkpoint_flush(destination->folder, err);
}

/* Checks that the old store may go, and deletes it unless the new one is staged. */
static int make_way(const struct ncref_destination *destination, const struct ncref_item *marker,
                    bool stages, struct ncref_error *err)
{
    const char *folder = destination->folder;
    NCREF_TRY(
        destination->check_replacement(destination->context, folder, destination->lock->name, err));
    struct ncref_inventory old;
    int status =
        ncref_inventory_take(destination->settings, &old, folder, marker, destination->output, err);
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
        return ncref_resume(destination->settings, destination->output, destination->folder,
                            destination->observer, err);
    NCREF_TRY(check_replaceable(destination, mismatch, err));
    bool has_store = destination->contents.has_marker || destination->contents.is_zarr;
    *stages = destination->folder == staging->destination &&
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
        NCREF_TRY(ncref_marker_read(destination->settings, destination->folder, &marker, err));
    int status = start_from(destination, marker, stages, err);
    ncref_json_free(marker);
    return status;
}

int ncref_destination_prepare(struct ncref_destination *destination, struct ncref_error *err)
{
    const struct ncref_staging *staging = &destination->staging;
    if (ncref_staging_has(staging, staging->moving)) {
        NCREF_TRY(ncref_staging_move_in(staging, NULL, err));
        destination->contents.has_marker = destination->contents.is_zarr = true;
    }
    bool stages = false;
    NCREF_TRY(prepare_folder(destination, &stages, err));
    if (!stages)
        return NC_NOERR;
    NCREF_TRY(ncref_staging_open(staging, &destination->folder, err));
    destination->claim.is_staged_beside = destination->folder == staging->beside;
    destination->claim.is_staged_inside = destination->folder == staging->inside;
    destination->lock = &destination->staging_lock;
    NCREF_TRY(lock_folder(destination, err));
    return prepare_folder(destination, &stages, err);
}

int ncref_destination_join(struct ncref_destination *destination, const struct ncref_claim *claim,
                           size_t share, struct ncref_error *err)
{
    const struct ncref_staging *staging = &destination->staging;
    NCREF_TRY(name_folders(destination, err));
    if (staging->destination && (claim->is_staged_beside || claim->is_staged_inside))
        destination->folder = claim->is_staged_beside ? staging->beside : staging->inside;
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(destination->settings, destination->folder, &marker, err);
    if (status == NC_NOERR && ncref_marker_mismatch(marker, &claim->digests))
        status = NCREF_FAIL(err, NC_EINVAL,
                            "%s is another place for rank %zu than for rank 0; all ranks must "
                            "share the file system, or the settings for the bucket",
                            ncref_location_shown(destination->location).text, share);
    ncref_json_free(marker);
    if (status != NC_NOERR && status != NCREF_EDENIED) /* a bucket may allow writing alone */
        return status;
    return ncref_lock_join(destination->settings, destination->lock, destination->folder,
                           claim->copy_id, err);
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
    const char *folder = destination->folder;
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(destination->settings, folder, &marker, err);
    bool is_lost = status == NC_NOERR && ncref_marker_mismatch(marker, &destination->claim.digests);
    if (status == NCREF_EDENIED) /* a bucket may allow writing alone */
        status = NC_NOERR;
    const struct ncref_item *nodes = ncref_marker_nodes(marker);
    if (is_lost && nodes)
        status =
            ncref_marker_write(destination->settings, folder, ncref_json_copy(nodes), NULL, err);
    ncref_json_free(marker);
    if (status != NC_NOERR || !is_lost)
        return status;
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s: it was deleted, or another copy wrote to it, while this one ran; "
                      "start over with --overwrite",
                      ncref_location_shown(folder).text);
}

static int take_inventory(const struct ncref_destination *destination, const char *folder,
                          struct ncref_inventory *inventory, struct ncref_error *err)
{
    struct ncref_item *marker = NULL;
    NCREF_TRY(ncref_marker_read(destination->settings, folder, &marker, err));
    int status = ncref_inventory_take(destination->settings, inventory, folder, marker,
                                      destination->output, err);
    ncref_json_free(marker);
    return status;
}

static int add_if_bookkeeping(void *keys, const struct ncref_folder_entry *entry,
                              struct ncref_error *err)
{
    bool is_own = ncref_key_is_lock(entry->name) || strcmp(entry->name, NCREF_COPY_MARKER) == 0;
    return is_own ? ncref_keys_add(keys, entry->name, err) : NC_NOERR;
}

static int delete_folder(const struct ncref_inventory *inventory, const char *folder,
                         struct ncref_error *err)
{
    NCREF_TRY(ncref_inventory_delete(inventory, folder, err));
    struct ncref_keys keys = {0};
    int status =
        ncref_io_list(inventory->settings, folder, NCREF_CHILDREN, add_if_bookkeeping, &keys, err);
    NCREF_TRY(ncref_keys_delete(inventory->settings, &keys, folder, status, err));
    return rmdir(folder) == 0 ? NC_NOERR : ncref_fail_errno(err, "delete it");
}

/* Deletes one of the staging folders if it exists. The new store is complete by now, so a failure
 * is only worth a note. `known` is the folder's inventory, or null. */
static void discard(const struct ncref_destination *destination, const char *folder,
                    const struct ncref_inventory *known)
{
    if (!ncref_staging_has(&destination->staging, folder))
        return;
    struct ncref_error err;
    struct ncref_inventory taken = {0};
    if ((!known && take_inventory(destination, folder, &taken, &err) != NC_NOERR) ||
        delete_folder(known ? known : &taken, folder, &err) != NC_NOERR)
        ncref_observer_note(destination->observer, "the copy is complete, but %s is left over: %s",
                            ncref_location_shown(folder).text, err.text);
    ncref_inventory_reset(&taken);
}

/* Both folders hold the lock's file, so the destination is locked before the swap and after it. */
static int replace_old_store(struct ncref_destination *destination, struct ncref_inventory *old,
                             struct ncref_error *err)
{
    const struct ncref_staging *staging = &destination->staging;
    const char *location = destination->location;
    /* The old store may have been given files while the new one was built. */
    NCREF_TRY(take_inventory(destination, location, old, err));
    NCREF_TRY(ncref_lock_check(&destination->location_lock, err));
    if (destination->folder == staging->beside) {
        discard(destination, staging->aside, NULL);
        int status = ncref_folder_draft_commit(staging->beside, location, err);
        if (status == NC_NOERR) {
            NCREF_TRY(ncref_checkpoint_flush(location, err));
            NCREF_TRY(ncref_lock_release(&destination->staging_lock, NULL, err));
            discard(destination, staging->beside, old);
            return NC_NOERR;
        }
        if (ncref_staging_has(staging, staging->aside)) /* the swap stopped halfway */
            return status;
    }
    NCREF_TRY(ncref_inventory_delete(old, location, err));
    NCREF_TRY(ncref_lock_release(&destination->staging_lock, NULL, err));
    return ncref_staging_move_in(staging, destination->folder, err);
}

int ncref_destination_publish(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    NCREF_TRY(ncref_publish(destination->settings, destination->output, destination->folder,
                            check_marker, destination, err));
    if (destination->lock == &destination->staging_lock) {
        struct ncref_inventory old = {0};
        int status = replace_old_store(destination, &old, err);
        ncref_inventory_reset(&old);
        NCREF_TRY(status);
        destination->lock = &destination->location_lock;
    }
    discard(destination, destination->staging.aside, NULL);
    discard(destination, destination->staging.beside, NULL);
    discard(destination, destination->staging.inside, NULL);
    /* The marker goes last, so that the same command finishes what a kill leaves undone. */
    return ncref_lock_release(destination->lock, NCREF_COPY_MARKER, err);
}

/* A lock that cannot be deleted is as harmless as a killed copy's. */
void ncref_destination_reset(struct ncref_destination *destination)
{
    struct ncref_error ignored;
    if (destination->lock == &destination->staging_lock &&
        ncref_staging_has(&destination->staging, destination->folder))
        ncref_observer_note(destination->observer, "the unfinished copy is kept in %s",
                            ncref_location_shown(destination->folder).text);
    (void)ncref_lock_release(&destination->staging_lock, NULL, &ignored);
    (void)ncref_lock_release(&destination->location_lock, NULL, &ignored);
    ncref_staging_reset(&destination->staging);
}

#include "copy/destination/claim.h"

#include "base/log.h"
#include "copy/destination/checkpoint.h"
#include "copy/destination/clear.h"
#include "copy/destination/marker.h"
#include "copy/destination/overlap.h"
#include "copy/destination/resume.h"
#include "io/local/errors.h"
#include "io/local/folder_draft.h"
#include "ranks/ranks.h"

#include <sys/random.h>
#include <sys/stat.h>

/* What a copy finds in a folder that it has locked. */
struct found {
    struct ncref_contents contents;
    struct ncref_item *marker;
    const char *obstacle; /* null if this copy goes on from there */
};

static bool is_occupied(const struct found *found)
{
    return found->contents.has_marker || found->contents.is_zarr;
}

static int check_replaceable(const struct ncref_claim *claim, const struct found *found,
                             struct ncref_error *err)
{
    struct ncref_shown shown = ncref_location_shown(claim->folder);
    if (found->contents.has_marker)
        return claim->overwrites || !found->obstacle
                   ? NC_NOERR
                   : NCREF_FAIL(err, NC_EEXIST,
                                "%s holds an unfinished copy %s; --overwrite starts it over",
                                shown.text, found->obstacle);
    if (found->contents.is_zarr && !claim->overwrites)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists; --overwrite replaces it", shown.text);
    if (!found->contents.is_zarr && found->contents.has_other)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists and is not a Zarr store, so it is left alone",
                          shown.text);
    return NC_NOERR;
}

static int lock_folder(struct ncref_claim *claim, struct found *found, struct ncref_error *err)
{
    NCREF_TRY(
        ncref_lock_acquire(claim->folder, claim->copy_id, &found->contents, &claim->lock, err));
    if (ncref_staging_has(&claim->staging, claim->staging.moving)) {
        NCREF_TRY(ncref_staging_move_in(&claim->staging, NULL, err));
        found->contents.has_marker = found->contents.is_zarr = true;
    }
    if (found->contents.has_marker)
        NCREF_TRY(ncref_marker_read(claim->folder, &found->marker, err));
    found->obstacle = ncref_marker_obstacle(found->marker, claim->survey);
    return check_replaceable(claim, found, err);
}

/* A staging folder leaves a local store as it is until its successor is complete. A bucket has no
 * way to swap, so there the source gets a trial first. */
static int make_way(const struct ncref_claim *claim, const struct found *found, bool is_staged,
                    struct ncref_error *err)
{
    struct ncref_inventory *inventory = NULL;
    NCREF_TRY(ncref_overlap_check_data(claim->plan->source->store, claim->folder,
                                       ncref_lock_name(claim->lock), err));
    int status = ncref_inventory_take(claim->folder, found->marker, claim->plan, &inventory, err);
    if (status == NC_NOERR && !ncref_location_is_local(claim->folder))
        status =
            ncref_trial_run(claim->trial, claim->plan->source, claim->survey->is_source_local, err);
    if (status == NC_NOERR && !is_staged)
        status = ncref_lock_check(claim->lock, err);
    if (status == NC_NOERR && !is_staged) {
        ncref_resume_abort_uploads(claim->folder, ncref_inventory_nodes(inventory),
                                   found->marker != NULL);
        status = ncref_clear_store(claim->folder, inventory, err);
    }
    ncref_inventory_free(inventory);
    return status != NC_NOERR || is_staged ? status : ncref_checkpoint_flush(claim->folder, err);
}

static int take_folder(struct ncref_claim *claim, struct ncref_error *err);

static int start_in_folder(struct ncref_claim *claim, const struct found *found,
                           struct ncref_error *err)
{
    const struct ncref_staging *staging = &claim->staging;
    if (!found->obstacle)
        return ncref_resume_find(claim->plan, claim->folder, found->marker, err);
    bool is_staged = claim->folder == staging->destination &&
                     (is_occupied(found) || ncref_staging_has(staging, staging->beside) ||
                      ncref_staging_has(staging, staging->inside));
    if (is_occupied(found) || found->contents.has_drafts)
        NCREF_TRY(make_way(claim, found, is_staged, err));
    if (!is_staged)
        return ncref_marker_write(claim->folder, claim->plan, claim->survey, err);
    claim->outer_lock = claim->lock;
    claim->lock = NULL;
    NCREF_TRY(ncref_staging_open(staging, &claim->folder, err));
    NCREF_TRY(ncref_overlap_check_source(claim->plan->source->store, claim->folder, err));
    return take_folder(claim, err);
}

static int take_folder(struct ncref_claim *claim, struct ncref_error *err)
{
    struct found found = {0};
    int status = lock_folder(claim, &found, err);
    if (status == NC_NOERR)
        status = start_in_folder(claim, &found, err);
    ncref_json_free(found.marker);
    return status;
}

static int name_folders(struct ncref_claim *claim, struct ncref_error *err)
{
    claim->folder = claim->destination;
    return ncref_location_is_local(claim->destination)
               ? ncref_staging_init(&claim->staging, claim->destination, err)
               : NC_NOERR;
}

int ncref_claim_take(struct ncref_claim *claim, struct ncref_error *err)
{
    struct stat info;
    if (ncref_location_is_local(claim->destination) && stat(claim->destination, &info) == 0 &&
        !S_ISDIR(info.st_mode))
        return NCREF_FAIL(err, NC_EEXIST, "%s is a file, and a Zarr store is a folder",
                          ncref_location_shown(claim->destination).text);
    if (getrandom(&claim->copy_id, sizeof claim->copy_id, 0) < 0)
        return ncref_fail_errno(err, "get a random number");
    NCREF_TRY(name_folders(claim, err));
    ncref_staging_restore(&claim->staging);
    return take_folder(claim, err);
}

static int join(struct ncref_claim *claim, struct ncref_error *err)
{
    struct ncref_sha256 own;
    NCREF_TRY(ncref_survey_plan(claim->plan, &own, err));
    if (strcmp(own.hex, claim->survey->plan.hex) != 0)
        return NCREF_FAIL(err, NC_EINVAL,
                          "rank %zu has another source or other options than rank 0; all ranks "
                          "must see the same files",
                          ncref_rank());
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(claim->folder, &marker, err);
    if (status == NC_NOERR && ncref_marker_obstacle(marker, claim->survey))
        status =
            NCREF_FAIL(err, NC_EINVAL,
                       "%s is another place for rank %zu than for rank 0; all ranks must share "
                       "the file system, or the settings for the bucket",
                       ncref_location_shown(claim->destination).text, ncref_rank());
    ncref_json_free(marker);
    if (status != NC_NOERR && status != NCREF_EDENIED)
        return status;
    return ncref_lock_join(claim->folder, claim->copy_id, &claim->lock, err);
}

int ncref_claim_share(struct ncref_claim *claim, struct ncref_error *err)
{
    struct {
        uint64_t copy_id;
        bool is_beside, is_inside;
    } told = {claim->copy_id, claim->folder == claim->staging.beside,
              claim->folder == claim->staging.inside};
    ncref_ranks_broadcast(&told, sizeof told);
    if (ncref_rank() == 0)
        return NC_NOERR;
    NCREF_TRY(name_folders(claim, err));
    claim->copy_id = told.copy_id;
    if (claim->staging.destination && (told.is_beside || told.is_inside))
        claim->folder = told.is_beside ? claim->staging.beside : claim->staging.inside;
    return join(claim, err);
}

/* Someone may have deleted the folder, lock and all, and another copy may have started there. That
 * one must fail too, since this one went on writing. */
static int check_marker(const struct ncref_claim *claim, const struct ncref_item *marker,
                        struct ncref_error *err)
{
    if (!ncref_marker_obstacle(marker, claim->survey))
        return NC_NOERR;
    if (marker)
        NCREF_TRY(ncref_marker_write_void(claim->folder, ncref_marker_nodes(marker), err));
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s: it was deleted, or another copy wrote to it, while this one ran; "
                      "start over with --overwrite",
                      ncref_location_shown(claim->folder).text);
}

int ncref_claim_confirm(struct ncref_claim *claim, struct ncref_error *err)
{
    bool has_changed = false;
    int source_status = ncref_survey_check(claim->plan, claim->survey, &has_changed, err);
    if (source_status != NC_NOERR && !has_changed)
        return source_status;
    NCREF_TRY(ncref_lock_check(claim->lock, err));
    if (has_changed) {
        NCREF_TRY(ncref_marker_write(claim->folder, claim->plan, NULL, err));
        return source_status;
    }
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(claim->folder, &marker, err);
    if (status == NC_NOERR)
        status = check_marker(claim, marker, err);
    ncref_json_free(marker);
    return status == NCREF_EDENIED ? NC_NOERR : status; /* a bucket may allow writing alone */
}

static int take_inventory(const struct ncref_claim *claim, const char *folder,
                          struct ncref_inventory **inventory, struct ncref_error *err)
{
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(folder, &marker, err);
    if (status == NC_NOERR)
        status = ncref_inventory_take(folder, marker, claim->plan, inventory, err);
    ncref_json_free(marker);
    return status;
}

/* The copy is complete, so what cannot be deleted is only worth a warning. `known` may be null. */
static void discard(const struct ncref_claim *claim, const char *folder,
                    const struct ncref_inventory *known)
{
    if (!ncref_staging_has(&claim->staging, folder))
        return;
    struct ncref_error err;
    struct ncref_inventory *taken = NULL;
    int status = known ? NC_NOERR : take_inventory(claim, folder, &taken, &err);
    if (status == NC_NOERR)
        status = ncref_clear_store(folder, known ? known : taken, &err);
    if (status == NC_NOERR)
        status = ncref_clear_folder(folder, &err);
    if (status != NC_NOERR)
        ncref_log(NCREF_LOG_ERROR, "the copy is complete, but %s is left over: %s",
                  ncref_location_shown(folder).text, err.text);
    ncref_inventory_free(taken);
}

/* Both folders hold the lock's file, so the destination is locked before the swap and after it. */
static int replace(struct ncref_claim *claim, const struct ncref_inventory *old,
                   struct ncref_error *err)
{
    const struct ncref_staging *staging = &claim->staging;
    NCREF_TRY(ncref_lock_check(claim->outer_lock, err));
    if (claim->folder == staging->beside) {
        discard(claim, staging->aside, NULL);
        int status = ncref_folder_draft_commit(staging->beside, claim->destination, err);
        if (status == NC_NOERR) {
            NCREF_TRY(ncref_checkpoint_flush(claim->destination, err));
            NCREF_TRY(ncref_lock_release(&claim->lock, NULL, err));
            discard(claim, staging->beside, old);
            return NC_NOERR;
        }
        if (ncref_staging_has(staging, staging->aside))
            return status;
    }
    NCREF_TRY(ncref_clear_store(claim->destination, old, err));
    NCREF_TRY(ncref_lock_release(&claim->lock, NULL, err));
    return ncref_staging_move_in(staging, claim->folder, err);
}

/* The marker goes last, so that the same command finishes what a kill leaves undone. */
int ncref_claim_commit(struct ncref_claim *claim, struct ncref_error *err)
{
    if (claim->outer_lock) {
        /* The old store may have been given files while its successor was built. */
        struct ncref_inventory *old = NULL;
        int status = take_inventory(claim, claim->destination, &old, err);
        if (status == NC_NOERR)
            status = replace(claim, old, err);
        ncref_inventory_free(old);
        NCREF_TRY(status);
        claim->folder = claim->destination;
        claim->lock = claim->outer_lock;
        claim->outer_lock = NULL;
    }
    discard(claim, claim->staging.aside, NULL);
    discard(claim, claim->staging.beside, NULL);
    discard(claim, claim->staging.inside, NULL);
    return ncref_lock_release(&claim->lock, NCREF_COPY_MARKER, err);
}

/* A lock that cannot be deleted is as harmless as a killed copy's. */
void ncref_claim_reset(struct ncref_claim *claim)
{
    struct ncref_error ignored;
    if (claim->outer_lock && ncref_staging_has(&claim->staging, claim->folder))
        ncref_log(NCREF_LOG_ERROR, "the unfinished copy is kept in %s",
                  ncref_location_shown(claim->folder).text);
    (void)ncref_lock_release(&claim->lock, NULL, &ignored);
    (void)ncref_lock_release(&claim->outer_lock, NULL, &ignored);
    ncref_staging_reset(&claim->staging);
}

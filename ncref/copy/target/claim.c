#include "copy/target/claim.h"

#include "base/log.h"
#include "copy/target/checkpoint.h"
#include "copy/target/files.h"
#include "copy/target/inventory.h"
#include "copy/target/keys.h"
#include "copy/target/marker.h"
#include "copy/target/overlap.h"
#include "copy/target/parents.h"
#include "copy/target/resume.h"
#include "io/cloud/abandoned.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "ranks/ranks.h"

#include <stdlib.h>
#include <sys/stat.h>

struct contents {
    bool has_marker;
    bool is_zarr;
    bool has_other;
};

static int visit_child(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    (void)err;
    struct contents *contents = context;
    const char *name = entry->name;
    if (strcmp(name, NCREF_COPY_MARKER) == 0)
        contents->has_marker = true;
    else if (ncref_key_makes_node(name))
        contents->is_zarr = true;
    else if (!ncref_name_is_temporary(name))
        contents->has_other = true;
    return contents->has_marker ? NCREF_STOP_LISTING : NC_NOERR;
}

static int look_at(const char *target, struct contents *contents, struct ncref_error *err)
{
    struct stat info;
    if (ncref_location_is_local(target) && stat(target, &info) == 0 && !S_ISDIR(info.st_mode))
        return NCREF_FAIL(err, NC_EEXIST, "%s is a file, and a Zarr store is a folder",
                          ncref_location_shown(target).text);
    return ncref_io_list(target, NCREF_CHILDREN, visit_child, contents, err);
}

/* `folders` maps paths to the members of a marker's nodes. */
static bool is_chunk_of_array(const void *folders, const char *key)
{
    const char *name = NULL;
    const struct ncref_map_entry *folder = ncref_key_find_folder(folders, key, &name);
    return folder && ncref_json_is_true(folder->value) && ncref_key_is_like_chunk(name);
}

static int abort_uploads(const char *target, const struct ncref_item *nodes,
                         struct ncref_error *err)
{
    struct ncref_map folders = {0};
    int status = NC_NOERR;
    struct ncref_item *node;
    NCREF_JSON_EACH (node, nodes) {
        struct ncref_map_entry *entry = ncref_map_add(&folders, node->name, strlen(node->name));
        if (entry)
            entry->value = node;
        else
            status = NCREF_FAIL_MEMORY(err);
    }
    if (status == NC_NOERR)
        status = ncref_bucket_abort_uploads(target, is_chunk_of_array, &folders, err);
    ncref_map_reset(&folders, NULL);
    return status;
}

/* A copy is right without this, and needs no permission for it. */
static void abort_old_uploads(const char *target, const struct ncref_item *nodes, bool was_stopped)
{
    struct ncref_error err;
    if (!ncref_location_is_local(target) && abort_uploads(target, nodes, &err) != NC_NOERR)
        ncref_log(was_stopped ? NCREF_LOG_ERROR : NCREF_LOG_INFO,
                  "parts of earlier uploads may still take space: %s", err.text);
}

static int resume(struct ncref_copy_plan *plan, const char *target, const struct ncref_item *marker,
                  struct ncref_error *err)
{
    struct ncref_item *nodes = ncref_marker_nodes(marker);
    abort_old_uploads(target, nodes, true);
    ncref_json_free(nodes);
    return ncref_resume_find(plan, target, err);
}

static int clear(const struct ncref_copy_plan *plan, const char *target,
                 const struct ncref_item *marker, struct ncref_error *err)
{
    NCREF_TRY(ncref_overlap_check_data(plan->source->store, target, err));
    struct ncref_item *nodes = ncref_marker_nodes(marker);
    int status = nodes ? ncref_inventory_check(target, nodes, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_marker_write_void(target, nodes, err);
    if (status == NC_NOERR)
        abort_old_uploads(target, nodes, marker != NULL);
    ncref_json_free(nodes);
    NCREF_TRY(status);
    NCREF_TRY(ncref_target_clear(target, NCREF_COPY_MARKER, err));
    return ncref_checkpoint_flush(target, err);
}

/* `obstacle` is that of the marker, if there is one. */
static int check_replaceable(const char *target, const struct contents *contents,
                             const char *obstacle, bool overwrite, struct ncref_error *err)
{
    struct ncref_shown shown = ncref_location_shown(target);
    if (contents->has_marker)
        return overwrite || !obstacle
                   ? NC_NOERR
                   : NCREF_FAIL(err, NC_EEXIST,
                                "%s holds an unfinished copy %s; --overwrite starts it over",
                                shown.text, obstacle);
    if (contents->is_zarr && !overwrite)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists; --overwrite replaces it", shown.text);
    if (!contents->is_zarr && contents->has_other)
        return NCREF_FAIL(err, NC_EEXIST, "%s exists and is not a Zarr store, so it is left alone",
                          shown.text);
    return NC_NOERR;
}

int ncref_claim_target(struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                       const char *target, bool overwrite, struct ncref_error *err)
{
    struct contents contents = {0};
    struct ncref_item *marker = NULL;
    NCREF_TRY(look_at(target, &contents, err));
    NCREF_TRY(ncref_parents_check(target, plan->zarr_format, err));
    if (contents.has_marker)
        NCREF_TRY(ncref_marker_read(target, &marker, err));
    const char *obstacle = ncref_marker_obstacle(marker, survey);
    int status = check_replaceable(target, &contents, obstacle, overwrite, err);
    if (status == NC_NOERR && obstacle && (contents.has_marker || contents.is_zarr))
        status = clear(plan, target, marker, err);
    if (status == NC_NOERR)
        status = obstacle ? ncref_marker_write(target, plan, survey, err)
                          : resume(plan, target, marker, err);
    ncref_json_free(marker);
    return status;
}

int ncref_claim_join(const struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                     const char *target, struct ncref_error *err)
{
    struct ncref_digest own;
    NCREF_TRY(ncref_survey_plan(plan, &own, err));
    if (strcmp(own.hex, survey->plan.hex) != 0)
        return NCREF_FAIL(err, NC_EINVAL,
                          "rank %zu has another source or other options than rank 0; all ranks "
                          "must see the same files",
                          ncref_rank());
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(target, &marker, err);
    if (status == NC_NOERR && ncref_marker_obstacle(marker, survey))
        status =
            NCREF_FAIL(err, NC_EINVAL,
                       "%s is another place for rank %zu than for rank 0; all ranks must share "
                       "the file system, or the settings for the bucket",
                       ncref_location_shown(target).text, ncref_rank());
    ncref_json_free(marker);
    return status == NCREF_EDENIED ? NC_NOERR : status;
}

int ncref_claim_confirm(const struct ncref_survey *survey, const char *target,
                        struct ncref_error *err)
{
    struct ncref_item *marker = NULL;
    int status = ncref_marker_read(target, &marker, err);
    if (status != NC_NOERR) /* a bucket may allow writing alone */
        return status == NCREF_EDENIED ? NC_NOERR : status;
    bool is_own = !ncref_marker_obstacle(marker, survey);
    struct ncref_item *nodes = ncref_marker_nodes(marker);
    if (marker && !is_own)
        status = ncref_marker_write_void(target, nodes, err);
    ncref_json_free(nodes);
    ncref_json_free(marker);
    if (status != NC_NOERR || is_own)
        return status;
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s: another copy wrote to it at the same time, so it may hold chunks of "
                      "both; when that one has ended, start over with --overwrite",
                      ncref_location_shown(target).text);
}

int ncref_claim_release(const char *target, struct ncref_error *err)
{
    static const char *const keys[] = {NCREF_COPY_MARKER};
    return ncref_io_delete(target, keys, 1, err);
}

#include "copy/claim.h"

#include "copy/checkpoint.h"
#include "copy/overlap.h"
#include "copy/resume.h"
#include "copy/target.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "ranks/ranks.h"

#include <stdlib.h>
#include <sys/stat.h>

/* What the marker says while old objects are being deleted. */
#define CLEARING "{\"clearing\":true}\n"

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
    else if (strcmp(name, "zarr.json") == 0 || strcmp(name, ".zgroup") == 0 ||
             strcmp(name, ".zarray") == 0)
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

static int write_marker(const char *target, const struct ncref_survey *survey,
                        struct ncref_error *err)
{
    char *text =
        ncref_format("{\"source\":\"%s\",\"plan\":\"%s\"}\n", survey->source.hex, survey->plan.hex);
    int status =
        text ? ncref_target_put(target, NCREF_COPY_MARKER, text, err) : NCREF_FAIL_MEMORY(err);
    free(text);
    return status;
}

static bool marker_has(const struct ncref_item *marker, const char *name,
                       const struct ncref_digest *digest)
{
    const char *text = ncref_json_member_text(marker, name);
    return text && strcmp(text, digest->hex) == 0;
}

/* *obstacle is null if the marker is this copy's. */
static int read_marker(const char *target, const struct ncref_survey *survey, const char **obstacle,
                       struct ncref_error *err)
{
    struct ncref_block text = {0};
    NCREF_TRY(ncref_target_get(target, NCREF_COPY_MARKER, &text, err));
    struct ncref_item *marker = NULL;
    struct ncref_error ignored;
    if (ncref_json_parse(text.data, text.size, &marker, &ignored) != NC_NOERR)
        marker = NULL;
    *obstacle = !ncref_json_member(marker, "plan")
                    ? "that was stopped while it deleted an old store"
                : !marker_has(marker, "plan", &survey->plan)
                    ? "with other options, or of a source with other metadata"
                : !marker_has(marker, "source", &survey->source)
                    ? "of another source, or of one that has changed since"
                    : NULL;
    ncref_json_free(marker);
    ncref_block_reset(&text);
    return NC_NOERR;
}

static int start_over(const struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                      const char *target, struct ncref_error *err)
{
    NCREF_TRY(ncref_overlap_check_data(plan->source->store, target, err));
    NCREF_TRY(ncref_target_check_only_zarr(target, err));
    NCREF_TRY(ncref_target_put(target, NCREF_COPY_MARKER, CLEARING, err));
    NCREF_TRY(ncref_target_clear(target, NCREF_COPY_MARKER, err));
    NCREF_TRY(ncref_checkpoint_flush(target, err));
    return write_marker(target, survey, err);
}

int ncref_claim_target(struct ncref_copy_plan *plan, const struct ncref_survey *survey,
                       const char *target, bool overwrite, struct ncref_error *err)
{
    struct ncref_shown shown = ncref_location_shown(target);
    struct contents contents = {0};
    NCREF_TRY(look_at(target, &contents, err));
    if (contents.has_marker) {
        const char *obstacle = NULL;
        NCREF_TRY(read_marker(target, survey, &obstacle, err));
        if (!obstacle)
            return ncref_resume_find(plan, target, err);
        if (!overwrite)
            return NCREF_FAIL(err, NC_EEXIST,
                              "%s holds an unfinished copy %s; --overwrite starts it over",
                              shown.text, obstacle);
    } else if (contents.is_zarr && !overwrite) {
        return NCREF_FAIL(err, NC_EEXIST, "%s exists; --overwrite replaces it", shown.text);
    } else if (!contents.is_zarr && contents.has_other) {
        return NCREF_FAIL(err, NC_EEXIST, "%s exists and is not a Zarr store, so it is left alone",
                          shown.text);
    }
    return contents.has_marker || contents.is_zarr ? start_over(plan, survey, target, err)
                                                   : write_marker(target, survey, err);
}

int ncref_claim_share(struct ncref_copy_plan *plan, struct ncref_error *err)
{
    bool resumes = false;
    for (size_t i = 0; i < plan->array_count; i++)
        resumes |= plan->arrays[i].done != NULL;
    ncref_ranks_broadcast(&resumes, sizeof resumes);
    for (size_t i = 0; resumes && ncref_rank_count() > 1 && i < plan->array_count; i++) {
        struct ncref_copy_array *array = &plan->arrays[i];
        NCREF_TRY(ncref_resume_make_room(array, err));
        ncref_ranks_broadcast(array->done,
                              ncref_ceil_div(ncref_copy_object_count(array), CHAR_BIT));
    }
    return NC_NOERR;
}

int ncref_claim_release(const char *target, struct ncref_error *err)
{
    static const char *const keys[] = {NCREF_COPY_MARKER};
    return ncref_io_delete(target, keys, 1, err);
}

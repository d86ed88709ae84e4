#include "write/copy.h"

#include "base/parallel.h"
#include "io/location.h"
#include "io/write.h"
#include "write/destination/parents.h"
#include "write/destination/resume.h"
#include "write/source/overlap.h"
#include "write/source/survey.h"
#include "write/source/transfer.h"

#include <stdlib.h>

struct ncref_copy {
    const char *typed_destination;
    char *location;
    struct ncref_plan_options options;
    struct ncref_copy_plan plan;
    struct ncref_survey survey;
    struct ncref_trial trial;
    struct ncref_destination destination;
};

static int check_replacement(void *context, const char *folder, const char *token,
                             struct ncref_error *err)
{
    struct ncref_copy *copy = context;
    NCREF_TRY(ncref_overlap_check_source(copy->plan.source, folder, err));
    NCREF_TRY(ncref_overlap_check_data(copy->plan.source, folder, token, err));
    return ncref_location_is_local(folder)
               ? NC_NOERR
               : ncref_trial_run(&copy->trial, &copy->plan, copy->survey.is_local, err);
}

int ncref_copy_new(const char *destination, const struct ncref_copy_options *options,
                   const struct ncref_observer *observer, struct ncref_copy **copy,
                   struct ncref_error *err)
{
    struct ncref_copy *made = *copy = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_plan_options_parse(options, &made->options, err));
    NCREF_TRY(ncref_location_from_user(destination, &made->location, err));
    for (size_t size = strlen(made->location); size > 1 && made->location[size - 1] == '/'; size--)
        made->location[size - 1] = '\0';
    made->typed_destination = destination;
    made->destination = (struct ncref_destination){.location = made->location,
                                                   .output = &made->plan.output,
                                                   .observer = observer,
                                                   .overwrites = options->overwrites,
                                                   .check_replacement = check_replacement,
                                                   .context = made};
    return ncref_io_check_writable(made->location, err);
}

void ncref_copy_free(struct ncref_copy *copy)
{
    if (!copy)
        return;
    ncref_destination_reset(&copy->destination);
    free(copy->trial.chunks);
    ncref_copy_plan_reset(&copy->plan);
    ncref_plan_options_reset(&copy->options);
    free(copy->location);
    free(copy);
}

int ncref_copy_plan(struct ncref_copy *copy, const struct ncref_dataset *source,
                    struct ncref_error *err)
{
    struct ncref_destination *destination = &copy->destination;
    destination->settings = source->settings;
    NCREF_TRY(
        ncref_copy_plan_make(source, &copy->options, destination->observer, &copy->plan, err));
    return ncref_survey_plan(&copy->plan, &destination->claim.digests.plan, err);
}

enum { CHECK_PARENTS, SURVEY_SOURCE, TAKE_LOCK, FIRST_STEP_COUNT };

static int take_first_step(void *context, size_t step, struct ncref_error *err)
{
    struct ncref_copy *copy = context;
    if (step == CHECK_PARENTS)
        return ncref_parents_check(copy->destination.settings, copy->location,
                                   copy->typed_destination, copy->options.zarr_format, err);
    return step == SURVEY_SOURCE ? ncref_survey_source(&copy->plan, &copy->survey, err)
                                 : ncref_destination_lock(&copy->destination, err);
}

int ncref_copy_claim(struct ncref_copy *copy, struct ncref_copy_ticket *ticket,
                     struct ncref_error *err)
{
    NCREF_TRY(ncref_overlap_check_source(copy->plan.source, copy->location, err));
    bool is_bucket = !ncref_location_is_local(copy->location);
    copy->survey =
        (struct ncref_survey){.opens_files = is_bucket, .trial = is_bucket ? &copy->trial : NULL};
    /* These steps destroy nothing, so in a bucket they share their round trips. On disk the lock
     * comes last, since it makes folders that a refused copy would leave behind. */
    NCREF_TRY(ncref_parallel_for(FIRST_STEP_COUNT, is_bucket ? FIRST_STEP_COUNT : 1,
                                 take_first_step, copy, err));
    copy->destination.claim.digests.source = copy->survey.digest;
    NCREF_TRY(ncref_destination_prepare(&copy->destination, err));
    *ticket = (struct ncref_copy_ticket){copy->destination.claim, copy->survey.is_local};
    return NC_NOERR;
}

int ncref_copy_join(struct ncref_copy *copy, const struct ncref_copy_ticket *ticket, size_t share,
                    struct ncref_error *err)
{
    if (strcmp(copy->destination.claim.digests.plan.hex, ticket->claim.digests.plan.hex) != 0)
        return NCREF_FAIL(err, NC_EINVAL,
                          "rank %zu has another source or other options than rank 0; all ranks "
                          "must see the same files",
                          share);
    copy->survey.is_local = ticket->is_source_local;
    return ncref_destination_join(&copy->destination, &ticket->claim, share, err);
}

void *ncref_copy_written(const struct ncref_copy *copy, size_t *size)
{
    *size = copy->plan.output.written_bytes;
    return (void *)copy->plan.output.written;
}

int ncref_copy_transfer(struct ncref_copy *copy, struct ncref_copy_share share,
                        struct ncref_error *err)
{
    struct ncref_destination *destination = &copy->destination;
    struct ncref_copy_limits limits = ncref_copy_limits_for(
        share, copy->survey.is_local, ncref_location_is_local(destination->folder.location));
    struct ncref_checkpoints checkpoints;
    int status = ncref_checkpoints_start(&checkpoints, destination->folder, share.index, err);
    if (status == NC_NOERR)
        status = ncref_transfer_share(&copy->plan, destination, &limits, err);
    if (status == NCREF_EFETCH)
        ncref_error_prefix(err, "the copy stopped, and the same command resumes it");
    NCREF_TRY(ncref_checkpoints_end(&checkpoints, status, err));
    return share.index == 0 ? NC_NOERR : ncref_lock_release(destination->lock, NULL, err);
}

int ncref_copy_finish(struct ncref_copy *copy, struct ncref_error *err)
{
    struct ncref_shown source = ncref_location_shown(copy->plan.source->location);
    struct ncref_survey now = {.opens_files = copy->survey.opens_files};
    int status = ncref_survey_source(&copy->plan, &now, err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "cannot tell whether %s changed while it was copied", source.text);
        return status;
    }
    if (strcmp(now.digest.hex, copy->survey.digest.hex) == 0)
        return ncref_destination_publish(&copy->destination, err);
    NCREF_TRY(ncref_destination_invalidate(&copy->destination, err));
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "%s changed while it was copied; start over with --overwrite", source.text);
}

int ncref_copy(const struct ncref_dataset *source, const char *destination,
               const struct ncref_copy_options *options, uint64_t memory_bytes,
               const struct ncref_observer *observer, struct ncref_error *err)
{
    struct ncref_copy_share all = {
        .count = 1, .memory_bytes = memory_bytes, .threads = ncref_pool_threads()};
    struct ncref_copy *copy = NULL;
    int status = ncref_copy_new(destination, options, observer, &copy, err);
    if (status == NC_NOERR)
        status = ncref_copy_plan(copy, source, err);
    if (status == NC_NOERR)
        status = ncref_copy_claim(copy, &(struct ncref_copy_ticket){0}, err);
    if (status == NC_NOERR)
        status = ncref_copy_transfer(copy, all, err);
    if (status == NC_NOERR)
        status = ncref_copy_finish(copy, err);
    ncref_copy_free(copy);
    return status;
}

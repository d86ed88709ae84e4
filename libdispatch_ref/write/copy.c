#include "write/copy.h"

#include "base/parallel.h"
#include "io/location.h"
#include "write/checks/checks.h"

#include <stdlib.h>

struct ncref_copy {
    struct ncref_copy_plan plan;
    struct ncref_trial trial;
    struct ncref_destination destination;
};

static int check_replacement(void *context, const char *folder, const char *token,
                             struct ncref_error *err)
{
    struct ncref_copy *copy = context;
    NCREF_TRY(ncref_overlap_check_source(copy->plan.source, folder, err));
    NCREF_TRY(ncref_overlap_check_data(copy->plan.source, folder, token, err));
    if (ncref_location_is_local(folder))
        return NC_NOERR;
    return ncref_trial_run(&copy->trial, &copy->plan, copy->destination.state.is_source_local, err);
}

int ncref_copy_new(const char *destination, const struct ncref_copy_options *options,
                   const struct ncref_observer *observer, struct ncref_copy **copy,
                   struct ncref_error *err)
{
    struct ncref_copy *made = *copy = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_plan_options_parse(options, &made->plan.options, err));
    made->destination = (struct ncref_destination){.typed = destination,
                                                   .output = &made->plan.output,
                                                   .observer = observer,
                                                   .overwrites = options->overwrites,
                                                   .check_replacement = check_replacement,
                                                   .context = made};
    return ncref_destination_init(&made->destination, err);
}

void ncref_copy_free(struct ncref_copy *copy)
{
    if (!copy)
        return;
    ncref_destination_reset(&copy->destination);
    free(copy->trial.chunks);
    ncref_copy_plan_reset(&copy->plan);
    free(copy);
}

int ncref_copy_plan(struct ncref_copy *copy, const struct ncref_dataset *source,
                    struct ncref_error *err)
{
    struct ncref_destination *destination = &copy->destination;
    destination->settings = source->settings;
    copy->plan.source = source;
    NCREF_TRY(ncref_copy_plan_make(&copy->plan, destination->observer, err));
    return ncref_digest_plan(&copy->plan, &destination->state.plan_digest, err);
}

static bool is_to_bucket(const struct ncref_copy *copy)
{
    return !ncref_location_is_local(copy->destination.paths[NCREF_FINAL]);
}

static int digest_source(struct ncref_copy *copy, struct ncref_copy_state *state,
                         struct ncref_error *err)
{
    return ncref_digest_source(&copy->plan, is_to_bucket(copy) ? &copy->trial : NULL, state, err);
}

enum { CHECK_PARENTS, DIGEST_SOURCE, TAKE_LOCK, FIRST_STEP_COUNT };

static int take_first_step(void *context, size_t step, struct ncref_error *err)
{
    struct ncref_copy *copy = context;
    if (step == CHECK_PARENTS)
        return ncref_destination_check_parents(&copy->destination, err);
    return step == DIGEST_SOURCE ? digest_source(copy, &copy->destination.state, err)
                                 : ncref_destination_lock(&copy->destination, err);
}

int ncref_copy_start(struct ncref_copy *copy, struct ncref_copy_state *state,
                     struct ncref_error *err)
{
    struct ncref_destination *destination = &copy->destination;
    NCREF_TRY(ncref_overlap_check_source(copy->plan.source, destination->paths[NCREF_FINAL], err));
    /* These steps destroy nothing, so in a bucket they share their round trips. On disk the lock
     * comes last, since it makes folders that a refused copy would leave behind. */
    NCREF_TRY(ncref_parallel_for(FIRST_STEP_COUNT, is_to_bucket(copy) ? FIRST_STEP_COUNT : 1,
                                 take_first_step, copy, err));
    *state = destination->state;
    return NC_NOERR;
}

int ncref_copy_prepare(struct ncref_copy *copy, struct ncref_copy_state *state,
                       struct ncref_error *err)
{
    NCREF_TRY(ncref_destination_prepare(&copy->destination, err));
    *state = copy->destination.state;
    return NC_NOERR;
}

int ncref_copy_join(struct ncref_copy *copy, const struct ncref_copy_state *state, size_t share,
                    struct ncref_error *err)
{
    if (strcmp(copy->destination.state.plan_digest.hex, state->plan_digest.hex) != 0)
        return NCREF_FAIL(err, NC_EINVAL,
                          "rank %zu has another source or other options than rank 0; all ranks "
                          "must see the same files",
                          share);
    copy->destination.state = *state;
    return ncref_destination_join(&copy->destination, share, err);
}

void *ncref_copy_written(const struct ncref_copy *copy, size_t *size)
{
    *size = copy->plan.output.written_bytes;
    return (void *)copy->plan.output.written;
}

int ncref_copy_transfer(struct ncref_copy *copy, struct ncref_copy_share share,
                        struct ncref_error *err)
{
    NCREF_TRY(ncref_transfer_share(&copy->plan, &copy->destination, share, err));
    return share.index == 0 ? NC_NOERR : ncref_lock_release(copy->destination.lock, NULL, err);
}

int ncref_copy_finish(struct ncref_copy *copy, struct ncref_error *err)
{
    struct ncref_shown source = ncref_location_shown(copy->plan.source->location);
    struct ncref_copy_state now;
    int status = digest_source(copy, &now, err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "cannot tell whether %s changed while it was copied", source.text);
        return status;
    }
    if (strcmp(now.source_digest.hex, copy->destination.state.source_digest.hex) == 0)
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
        status = ncref_copy_start(copy, &(struct ncref_copy_state){0}, err);
    if (status == NC_NOERR)
        status = ncref_copy_prepare(copy, &(struct ncref_copy_state){0}, err);
    if (status == NC_NOERR)
        status = ncref_copy_transfer(copy, all, err);
    if (status == NC_NOERR)
        status = ncref_copy_finish(copy, err);
    ncref_copy_free(copy);
    return status;
}

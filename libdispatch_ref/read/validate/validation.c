#include "read/validate/validation.h"

#include "io/location.h"
#include "model/version.h"

#include <inttypes.h>

static struct ncref_check *check_at(struct ncref_link *link)
{
    return NCREF_CONTAINER_OF(link, struct ncref_check, among_checks);
}

void ncref_validator_abandon(struct ncref_validator *validator)
{
    NCREF_LIST_EACH (link, &validator->checks) {
        check_at(link)->batch = (struct ncref_key_batch){0};
        ncref_list_remove(link);
    }
    validator->watches = (struct ncref_map){0};
    ncref_list_init(&validator->unchecked);
}

void ncref_validator_cancel(struct ncref_validator *validator)
{
    NCREF_LIST_EACH (link, &validator->checks)
        for (size_t i = 0; i < check_at(link)->batch.count; i++)
            ncref_io_cancel(&check_at(link)->batch.requests[i]);
}

static size_t sample_count(const struct ncref_target *target)
{
    return target->samples ? target->samples->count : 0;
}

int ncref_validation_init(struct ncref_validation *validation,
                          const struct ncref_chunk_index *index, struct ncref_error *err)
{
    const struct ncref_target *target = validation->target;
    /* An object that has passed is pinned, so later replies are of the same version. */
    if (target->has_passed)
        return NC_NOERR;
    validation->index = index && index->version ? index : NULL;
    if (sample_count(target) > 0)
        validation->watch = ncref_watch_sample(validation->validator, target->samples);
    else if (validation->index && !target->is_local)
        validation->watch = ncref_watch_array(validation->validator, validation->index);
    else
        return NC_NOERR;
    return validation->watch ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

void ncref_validation_expect(struct ncref_validation *validation, enum ncref_priority priority)
{
    const struct ncref_target *target = validation->target;
    if (!validation->skips_guard)
        ncref_guard_expect(target->guard);
    for (size_t i = 0; i < sample_count(target); i++)
        ncref_guard_check(target->samples->items[i]->guard, 1, NULL);
    if (validation->watch)
        ncref_watch_expect(validation->watch, priority, &validation->waiter);
}

/* The steps are the target's own guard, the guard of each sample, and the watch. */
static void take_step(struct ncref_waiter *waiter, const struct ncref_error *failure)
{
    struct ncref_validation *validation =
        NCREF_CONTAINER_OF(waiter, struct ncref_validation, waiter);
    struct ncref_target *target = validation->target;
    const struct ncref_identity *identity = &validation->reply->identity;
    size_t step = validation->step++;
    size_t samples = sample_count(target);
    if (step == 0 && (!target->guard || validation->skips_guard))
        step = validation->step++;
    if (failure) {
        validation->done(validation, failure);
    } else if (step == 0) {
        ncref_guard_await(target->guard, identity, !target->has_passed, waiter);
    } else if (step <= samples) {
        ncref_guard_check(target->samples->items[step - 1]->guard, 1, waiter);
    } else if (step == samples + 1 && validation->watch) {
        ncref_watch_await(validation->watch, validation->reply, waiter);
    } else {
        target->has_passed = validation->reply->outcome == NCREF_GOT_BYTES &&
                             (identity->etag[0] || identity->modified_ns != 0);
        validation->done(validation, NULL);
    }
}

/* A file that is too short for some references is not the one that they were made for. The others
 * may then point to the wrong bytes. */
static int check_size(const struct ncref_target *target, const struct ncref_request *reply,
                      struct ncref_error *err)
{
    if (reply->outcome != NCREF_GOT_BYTES || reply->has_coding ||
        reply->identity.size >= target->least_size)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "%s: the target has only %" PRIu64 " bytes, but its chunks end at %" PRIu64
                      "; it is truncated or has changed, so restore it or scan it again",
                      ncref_location_shown(reply->location).text, reply->identity.size,
                      target->least_size);
}

void ncref_validation_ask(struct ncref_validation *validation, const struct ncref_request *reply,
                          const struct ncref_block *bytes)
{
    struct ncref_error err;
    int status = ncref_condition_check(validation->target->condition, reply, &err);
    if (status == NC_NOERR)
        status = check_size(validation->target, reply, &err);
    validation->reply = reply;
    validation->waiter.resume = take_step;
    bool is_on_disk = validation->index && validation->target->is_local;
    if (status == NC_NOERR &&
        (is_on_disk || (bytes && ncref_guard_has_blocks(validation->target->guard)))) {
        ncref_engine_unlock();
        status = is_on_disk
                     ? ncref_index_check_object(validation->index, reply, &err)
                     : ncref_guard_verify(validation->target->guard, reply->offset, bytes, &err);
        ncref_engine_lock();
    }
    if (status == NC_NOERR && reply->outcome == NCREF_GOT_ABSENT && validation->is_expected)
        status = ncref_check_absent(validation->validator->dataset->settings, true, reply->location,
                                    &err);
    take_step(&validation->waiter, status != NC_NOERR ? &err : NULL);
}

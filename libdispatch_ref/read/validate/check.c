#include "read/validate/check.h"

const struct ncref_error ncref_cancelled = {NCREF_EFETCH, "the request was cancelled"};

static void on_request_done(struct ncref_request *request)
{
    struct ncref_check *check = request->context;
    struct ncref_background *background = check->validator->background;
    ncref_engine_lock();
    if (--check->unfinished == 0) {
        ncref_list_remove(&check->among_checks);
        check->done(check);
        ncref_background_end(background);
    }
    ncref_engine_unlock();
}

void ncref_check_start(struct ncref_check *check, enum ncref_priority priority)
{
    check->unfinished = check->batch.count;
    ncref_list_append(&check->validator->checks, &check->among_checks);
    check->validator->background->count++;
    for (size_t i = 0; i < check->batch.count; i++) {
        struct ncref_request *request = &check->batch.requests[i];
        request->priority = priority;
        request->done = on_request_done;
        request->context = check;
        ncref_io_submit(check->validator->dataset->settings, request);
    }
}

void ncref_waiters_resume(struct ncref_link *waiters, const struct ncref_error *failure)
{
    struct ncref_link taken;
    ncref_list_move_all(waiters, &taken);
    NCREF_LIST_EACH (link, &taken) {
        struct ncref_waiter *waiter = NCREF_CONTAINER_OF(link, struct ncref_waiter, link);
        ncref_list_remove(link);
        waiter->resume(waiter, failure);
    }
}

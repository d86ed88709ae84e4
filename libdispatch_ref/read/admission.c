#include "read/admission.h"

#include "read/guard.h"
#include "read/watch.h"
#include "refs/version.h"

static size_t witness_count(const struct ncref_target *target)
{
    return target->witnesses ? target->witnesses->count : 0;
}

static bool is_on_disk(const struct ncref_admission *admission)
{
    return admission->node && admission->target->is_local;
}

int ncref_admission_init(struct ncref_admission *admission, const struct ncref_want *want,
                         struct ncref_error *err)
{
    struct ncref_reader *reader = want->entry->cache->reader;
    struct ncref_target *target = want->target;
    admission->store = reader->dataset->store;
    admission->target = target;
    admission->is_expected = want->is_expected;
    /* An object that has passed is pinned, so later replies are of the same version. */
    if (target->has_passed)
        return NC_NOERR;
    if (want->may_be_absent)
        admission->node = want->entry->cell.grid->segment->node;
    if (witness_count(target) > 0)
        admission->watch = ncref_watch_witness(reader, target->witnesses);
    else if (admission->node && !target->is_local)
        admission->watch = ncref_watch_array(reader, admission->node);
    else
        return NC_NOERR;
    return admission->watch ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

void ncref_admission_expect(struct ncref_admission *admission, enum ncref_priority priority)
{
    const struct ncref_target *target = admission->target;
    ncref_guard_expect(target->guard);
    for (size_t i = 0; i < witness_count(target); i++)
        ncref_guard_expect_witness(target->witnesses->items[i]->guard);
    if (admission->watch)
        ncref_watch_expect(admission->watch, priority, &admission->waiter);
}

/* The steps are the target's own guard, the guard of each witness, and the watch. */
static void take_step(struct ncref_waiter *waiter, const struct ncref_error *failure)
{
    struct ncref_admission *admission = NCREF_CONTAINER_OF(waiter, struct ncref_admission, waiter);
    struct ncref_target *target = admission->target;
    const struct ncref_identity *identity = &admission->reply->identity;
    size_t step = admission->step++;
    size_t witnesses = witness_count(target);
    if (step == 0 && !target->guard)
        step = admission->step++;
    if (failure) {
        admission->done(admission, failure);
    } else if (step == 0) {
        ncref_guard_await(target->guard, identity, waiter);
    } else if (step <= witnesses) {
        ncref_guard_await_witness(target->witnesses->items[step - 1]->guard, waiter);
    } else if (step == witnesses + 1 && admission->watch) {
        ncref_watch_await(admission->watch, admission->reply, waiter);
    } else {
        target->has_passed = admission->reply->outcome == NCREF_GOT_BYTES &&
                             (identity->etag[0] || identity->modified_ns != 0);
        admission->done(admission, NULL);
    }
}

static int check_unlocked(const struct ncref_admission *admission, const struct ncref_block *bytes,
                          struct ncref_error *err)
{
    const struct ncref_request *reply = admission->reply;
    if (is_on_disk(admission))
        return ncref_version_check_object(admission->store, admission->node, reply, err);
    return ncref_guard_verify(admission->target->guard, reply->offset, bytes, err);
}

void ncref_admission_ask(struct ncref_admission *admission, const struct ncref_request *reply,
                         const struct ncref_block *bytes)
{
    struct ncref_error err;
    int status = NC_NOERR;
    admission->reply = reply;
    admission->waiter.resume = take_step;
    if (is_on_disk(admission) || ncref_guard_has_blocks(admission->target->guard)) {
        ncref_engine_unlock();
        status = check_unlocked(admission, bytes, &err);
        ncref_engine_lock();
    }
    if (status == NC_NOERR && reply->outcome == NCREF_GOT_ABSENT && admission->is_expected)
        status = ncref_store_check_absent(admission->store, true, reply->location, &err);
    take_step(&admission->waiter, status != NC_NOERR ? &err : NULL);
}

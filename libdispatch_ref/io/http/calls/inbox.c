#include "io/http/calls/inbox.h"

#include "base/checked.h"
#include "io/http/calls/call.h"
#include "io/http/wire/loop.h"

#define BATCH_CALLS 512

static struct {
    struct ncref_link calls;
    bool should_resume;
    bool is_asleep;
} inbox;

void ncref_inbox_init(void)
{
    ncref_list_init(&inbox.calls);
    inbox.is_asleep = false;
}

static void wake_locked(void)
{
    if (inbox.is_asleep) {
        inbox.is_asleep = false;
        ncref_loops_wake_first();
    }
}

static void change_locked(struct ncref_transfer *transfer, enum ncref_change change)
{
    struct ncref_call *call = NCREF_CONTAINER_OF(transfer, struct ncref_call, inbox.transfer);
    call->inbox.changes |= change;
    if (!ncref_link_is_listed(&call->inbox.link))
        ncref_list_append(&inbox.calls, &call->inbox.link);
    wake_locked();
}

void ncref_inbox_submit(struct ncref_call *call)
{
    ncref_io_lock();
    call->inbox.transfer.change_locked = change_locked;
    if (call->request) {
        call->shortcut.is_pinned = call->request->pin && call->request->pin->is_set;
        ncref_transfer_attach_locked(&call->inbox.transfer, call->request);
    }
    ncref_list_append(&inbox.calls, &call->inbox.link);
    wake_locked();
    ncref_io_unlock();
}

void ncref_inbox_resume(void)
{
    ncref_io_lock();
    inbox.should_resume = true;
    wake_locked();
    ncref_io_unlock();
}

bool ncref_inbox_take(ncref_call_receiver *receive, uint64_t now_us)
{
    struct ncref_call *calls[BATCH_CALLS];
    unsigned changes[BATCH_CALLS];
    size_t count = 0;
    ncref_io_lock();
    bool should_resume = inbox.should_resume;
    inbox.should_resume = inbox.is_asleep = false;
    for (; count < BATCH_CALLS && !ncref_list_is_empty(&inbox.calls); count++) {
        calls[count] = NCREF_CONTAINER_OF(inbox.calls.next, struct ncref_call, inbox.link);
        changes[count] = calls[count]->inbox.changes;
        ncref_list_remove(&calls[count]->inbox.link);
    }
    ncref_io_unlock();
    for (size_t i = 0; i < count; i++)
        receive(calls[i], changes[i], now_us);
    return should_resume;
}

bool ncref_inbox_may_sleep(void)
{
    ncref_io_lock();
    bool is_idle = ncref_list_is_empty(&inbox.calls) && !inbox.should_resume;
    inbox.is_asleep = is_idle;
    ncref_io_unlock();
    return is_idle;
}

void ncref_inbox_detach(struct ncref_link *calls)
{
    if (ncref_list_is_empty(calls))
        return;
    ncref_io_lock();
    NCREF_LIST_EACH (link, calls) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        ncref_list_remove(&call->inbox.link);
        if (call->request)
            call->request->transfer = NULL;
    }
    ncref_io_unlock();
}

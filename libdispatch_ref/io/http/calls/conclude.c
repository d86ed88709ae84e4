/* What follows an attempt. */
#include "base/thread.h"
#include "io/http/calls/route.h"
#include "io/http/calls/send.h"

static void start_over(struct ncref_call *call)
{
    ncref_shortcut_forget(call, true);
    ncref_route_end_login(call);
    ncref_route_start(call);
}

static bool is_reconsidered(struct ncref_call *call, const struct ncref_reply *reply)
{
    return ncref_call_is_at_first_host(call) && call->service->reconsider &&
           call->service->reconsider(call, reply);
}

/* NCREF_CONTINUE if the call has been sent elsewhere. */
static enum ncref_verdict handle_refusal(struct ncref_call *call, const struct ncref_reply *reply)
{
    bool shortcut_expired =
        call->shortcut.is_taken && reply->status / 100 == 4 && reply->status != 429;
    if (shortcut_expired || is_reconsidered(call, reply)) {
        start_over(call);
        return NCREF_CONTINUE;
    }
    enum ncref_verdict verdict = call->kind->refused(call, reply);
    if (verdict != NCREF_CONTINUE)
        return verdict;
    if (reply->redirect && reply->status / 100 == 3 && !call->method) {
        ncref_http_host_note_success(call->host, call->location, ncref_now_us());
        ncref_route_redirect(call, reply->redirect);
        return NCREF_CONTINUE;
    }
    return ncref_judge_refusal(call, reply);
}

/* On a host that is down, the queued calls would each run out of time, one after the other. */
static void give_up(struct ncref_call *call)
{
    bool is_down = ncref_retry_shows_host_down(call);
    for (struct ncref_call *queued;
         is_down && (queued = ncref_call_of(ncref_queue_pop(call->host)));) {
        *queued->err = *call->err;
        ncref_route_finish(queued, NCREF_PERMANENT);
    }
    ncref_route_finish(call, NCREF_PERMANENT);
}

static void retry_or_give_up(struct ncref_call *call, enum ncref_verdict verdict,
                             const struct ncref_reply *reply)
{
    uint64_t now_us = ncref_now_us();
    ncref_route_end_login(call);
    ncref_shortcut_forget(call, false);
    ncref_route_followers(call, ncref_call_is_at_first_host(call));
    if (call->host->pace.was_reached)
        ncref_http_host_note_failure(call->host, call->location, verdict == NCREF_THROTTLED,
                                     now_us);
    if (ncref_retry_schedule(call, reply->retry_after_s, now_us))
        ncref_route_later(call);
    else
        give_up(call);
}

static void accept_answer(struct ncref_call *call, enum ncref_verdict verdict,
                          const struct ncref_reply *reply)
{
    ncref_http_host_note_success(call->host, call->location, ncref_now_us());
    call->host->habits.has_served_data = true;
    if (ncref_reply_is_success(reply)) {
        (void)is_reconsidered(call, reply);
        ncref_shortcut_remember(call);
        ncref_route_followers(call, false);
    }
    ncref_route_end_login(call);
    if (verdict == NCREF_ASK_AGAIN)
        ncref_queue_add(call->host, &call->ticket, true);
    else
        ncref_route_finish(call, verdict);
}

void ncref_call_conclude(struct ncref_call *call, enum ncref_verdict verdict,
                         const struct ncref_reply *reply)
{
    if (call->made_progress)
        call->retry.failures = call->retry.stalls = call->retry.changes_of_address = 0;
    call->made_progress = false;
    if (verdict == NCREF_CONTINUE)
        verdict = handle_refusal(call, reply);

    if (verdict == NCREF_TRANSIENT || verdict == NCREF_THROTTLED)
        retry_or_give_up(call, verdict, reply);
    else if (verdict == NCREF_PERMANENT && call->shortcut.is_taken &&
             call->err->code == NCREF_EDENIED)
        start_over(call); /* a login page where the data was */
    else if (verdict == NCREF_PERMANENT)
        ncref_route_finish(call, verdict);
    else if (verdict != NCREF_CONTINUE)
        accept_answer(call, verdict, reply);
}

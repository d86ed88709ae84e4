/* What becomes of a call before and after each attempt. */
#include "io/http/calls/call.h"

#include "base/thread.h"
#include "io/http/wire/attempt.h"
#include "io/http/calls/failure.h"
#include "io/http/hosts/host.h"
#include "io/http/calls/network.h"
#include "io/http/calls/redirect.h"
#include "io/http/calls/retry.h"
#include "io/http/calls/service.h"
#include "io/http/calls/shortcut.h"
#include "io/http/web/web.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ncref_call_explain(struct ncref_call *call, const char *format, ...)
{
    size_t size = strlen(call->err->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(call->err->text + size, sizeof call->err->text - size, format, arguments);
    va_end(arguments);
}

void ncref_call_finish(struct ncref_call *call, enum ncref_verdict verdict)
{
    call->verdict = verdict;
    ncref_redirect_settle(call);
    ncref_shortcut_release(call, verdict == NCREF_CANCELLED);
    free(call->url);
    call->url = NULL;
    ncref_network_deliver(call);
}

int ncref_call_aim(struct ncref_call *call, struct ncref_buf *url)
{
    struct ncref_http_host *host = url->failed ? NULL : ncref_http_host_for(url->data);
    if (!host) {
        ncref_buf_reset(url);
        return NCREF_FAIL_MEMORY(call->err);
    }
    free(call->url);
    call->url = url->data;
    call->host = host;
    call->was_secure |= host->is_secure;
    return NC_NOERR;
}

static int set_out(struct ncref_call *call, struct ncref_buf *url)
{
    call->redirects = 0;
    call->was_secure = false;
    call->routed_us = call->first_host ? ncref_now_us() : call->submitted_us;
    NCREF_TRY(ncref_call_aim(call, url));
    call->first_host = call->host;
    if (!call->host->was_reached) {
        struct ncref_url origin = ncref_url_split(call->host->origin);
        call->host->is_gateway = ncref_is_earthdata(call, &origin);
    }
    call->took_shortcut = false;
    return NC_NOERR;
}

void ncref_call_route(struct ncref_call *call)
{
    struct ncref_buf url = {0};
    if (!call->service)
        call->service = ncref_service_for(call->location);
    if (!call->service) {
        ncref_error_set(call->err, NC_EURL, "this is not a URL that ncref can read");
        ncref_call_finish(call, NCREF_LASTING);
        return;
    }
    enum ncref_addressing addressing = call->service->address(call, &url);
    if (addressing != NCREF_ADDRESS_READY)
        ncref_buf_reset(&url);

    if (addressing == NCREF_ADDRESS_PENDING)
        ncref_network_park(call);
    else if (addressing == NCREF_ADDRESS_FAILED || set_out(call, &url) != NC_NOERR)
        ncref_call_finish(call, NCREF_LASTING);
    else if (!ncref_shortcut_take(call))
        ncref_http_host_enqueue(call, call->was_sent);
}

void ncref_call_start(struct ncref_call *call, uint64_t now_us)
{
    if (!ncref_shortcut_take(call) && !ncref_shortcut_await(call))
        ncref_attempt_start(call, now_us);
}

static void start_over(struct ncref_call *call)
{
    ncref_shortcut_forget(call);
    call->failed_shortcuts += call->took_shortcut;
    ncref_redirect_settle(call);
    ncref_call_route(call);
}

static bool is_reconsidered(struct ncref_call *call, const struct ncref_reply *reply)
{
    return call->host == call->first_host && call->service->reconsider &&
           call->service->reconsider(call, reply);
}

/* NCREF_GO_ON if the call has been sent elsewhere. */
static enum ncref_verdict handle_refusal(struct ncref_call *call, const struct ncref_reply *reply)
{
    bool shortcut_expired = call->took_shortcut && reply->status / 100 == 4 && reply->status != 429;
    if (shortcut_expired || is_reconsidered(call, reply)) {
        start_over(call);
        return NCREF_GO_ON;
    }
    enum ncref_verdict verdict = call->kind->refused(call, reply);
    if (verdict != NCREF_GO_ON)
        return verdict;
    if (reply->redirect && reply->status / 100 == 3 && !call->method) {
        ncref_redirect_follow(call, reply->redirect);
        return NCREF_GO_ON;
    }
    return ncref_judge_refusal(call, reply);
}

/* On a host that is down, the queued calls would each run out of time, one after the other. */
static void give_up(struct ncref_call *call)
{
    struct ncref_http_host *host = call->host;
    bool is_down = !ncref_call_has_one_attempt(call) &&
                   (!host->was_reached || (host->ceiling == 1 && call->failures > 1 &&
                                           host->last_success_us < call->failing_since_us));
    for (struct ncref_call *queued; is_down && (queued = ncref_http_host_pop(host));) {
        *queued->err = *call->err;
        ncref_call_finish(queued, NCREF_LASTING);
    }
    ncref_call_finish(call, NCREF_LASTING);
}

static void retry_or_give_up(struct ncref_call *call, enum ncref_verdict verdict,
                             const struct ncref_reply *reply)
{
    uint64_t now_us = ncref_now_us();
    ncref_redirect_settle(call);
    ncref_shortcut_forget(call);
    ncref_shortcut_release(call, call->host == call->first_host);
    if (call->host->was_reached)
        ncref_http_host_note_failure(call, verdict == NCREF_THROTTLED, now_us);
    if (ncref_retry_schedule(call, reply->retry_after_s, now_us))
        ncref_network_delay(call);
    else
        give_up(call);
}

void ncref_call_conclude(struct ncref_call *call, enum ncref_verdict verdict,
                         const struct ncref_reply *reply)
{
    if (call->made_progress) {
        call->made_progress = false;
        call->failures = 0;
        call->stalls = 0;
    }
    if (verdict == NCREF_GO_ON)
        verdict = handle_refusal(call, reply);

    if (verdict == NCREF_PASSING || verdict == NCREF_THROTTLED) {
        retry_or_give_up(call, verdict, reply);
    } else if (verdict == NCREF_LASTING && call->took_shortcut &&
               call->err->code == NCREF_EDENIED) {
        start_over(call); /* a login page where the data was */
    } else if (verdict == NCREF_LASTING) {
        ncref_call_finish(call, verdict);
    } else if (verdict != NCREF_GO_ON) {
        ncref_http_host_note_success(call, ncref_now_us());
        call->host->has_served_data = true;
        if (ncref_reply_is_success(reply)) {
            (void)is_reconsidered(call, reply);
            ncref_shortcut_remember(call);
        }
        ncref_redirect_settle(call);
        if (verdict == NCREF_ASK_AGAIN)
            ncref_http_host_enqueue(call, true);
        else
            ncref_call_finish(call, verdict);
    }
}

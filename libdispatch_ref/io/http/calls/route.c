#include "io/http/calls/route.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/http/wire/loop.h"
#include "io/location.h"

#include <stdlib.h>

#define MAX_REDIRECTS 20

static struct ncref_link delayed;
static uint64_t delayed_due_us;
static struct ncref_link parked; /* until ncref_inbox_resume */
static struct ncref_link finished;

/* A burst of calls is redirected to a login host together. One goes on, and the others start over
 * when it has brought the cookie. */
static struct {
    const struct ncref_call *call; /* that is logging in, or null */
    uint64_t ended_us;
    const struct ncref_http_host *refusing_host; /* if the last login failed, */
    struct ncref_error refusal;                  /* and how */
} login;

void ncref_routes_init(void)
{
    ncref_list_init(&delayed);
    ncref_list_init(&parked);
    ncref_list_init(&finished);
    delayed_due_us = NCREF_NEVER;
    login.call = NULL;
}

static bool has_password(const struct ncref_call *call)
{
    return call->service->has_password && call->service->has_password(call);
}

void ncref_route_end_login(const struct ncref_call *call)
{
    if (login.call != call)
        return;
    login.call = NULL;
    login.ended_us = ncref_now_us();
    bool was_refused =
        call->verdict == NCREF_PERMANENT && call->err->code == NCREF_EDENIED && has_password(call);
    login.refusing_host = was_refused ? call->host : NULL;
    if (was_refused)
        login.refusal = *call->err;
    ncref_inbox_resume();
}

/* One that has been tried before goes first. */
static void enqueue(struct ncref_call *call)
{
    ncref_queue_add(call->host, &call->ticket, call->retry.was_sent);
}

/* Makes `url` the one for the next attempt, and takes its text over. False without memory. */
static bool set_url(struct ncref_call *call, struct ncref_buf *url)
{
    struct ncref_http_host *host = url->failed ? NULL : ncref_http_host_for(url->data);
    if (!host) {
        ncref_buf_reset(url);
        return false;
    }
    free(call->url);
    call->url = url->data;
    call->host = host;
    call->was_secure |= host->origin.is_secure;
    call->shortcut.is_taken = false;
    return true;
}

/* Without memory, the call goes the long way. */
static bool take_shortcut(struct ncref_call *call)
{
    const char *known = ncref_shortcut_find(call);
    struct ncref_buf url = {0};
    if (known)
        ncref_buf_puts(&url, known);
    if (!known || !set_url(call, &url))
        return false;
    call->shortcut.is_taken = true;
    enqueue(call);
    return true;
}

bool ncref_route_by_shortcut(struct ncref_call *call)
{
    return take_shortcut(call) || ncref_shortcut_await(call);
}

void ncref_route_followers(struct ncref_call *call, bool needs_new_leader)
{
    for (struct ncref_call *follower; (follower = ncref_shortcut_release(call, needs_new_leader));)
        if (!take_shortcut(follower))
            enqueue(follower);
}

void ncref_route_finish(struct ncref_call *call, enum ncref_verdict verdict)
{
    call->verdict = verdict;
    ncref_route_end_login(call);
    ncref_route_followers(call, verdict == NCREF_CANCELLED);
    free(call->url);
    call->url = NULL;
    ncref_list_append(&finished, &call->link);
}

void ncref_route_cancel(struct ncref_call *call)
{
    call->is_cancelled = true;
    if (call->ticket.attempt) {
        ncref_loops_break_off(call->ticket.attempt);
        return;
    }
    ncref_queue_remove(&call->ticket);
    (void)ncref_shortcut_stop_following(call);
    ncref_list_remove(&call->link);
    ncref_route_finish(call, NCREF_CANCELLED);
}

static int set_first_url(struct ncref_call *call)
{
    if (!call->service)
        return NCREF_FAIL(call->err, NC_EURL, "this is not a URL that ncref can read");
    struct ncref_buf url = {0};
    int status = call->service->address(call, &url);
    if (status != NC_NOERR) {
        ncref_buf_reset(&url);
        return status;
    }
    call->redirects = 0;
    call->was_secure = false;
    call->routed_us = call->first_host ? ncref_now_us() : call->submitted_us;
    if (!set_url(call, &url))
        return NCREF_FAIL_MEMORY(call->err);
    call->first_host = call->host;
    if (!call->host->pace.was_reached)
        call->host->habits.is_gateway =
            call->service->is_earthdata && call->service->is_earthdata(call);
    return NC_NOERR;
}

void ncref_route_start(struct ncref_call *call)
{
    int status = set_first_url(call);
    if (status == NCREF_PARKED)
        ncref_list_append(&parked, &call->link);
    else if (status != NC_NOERR)
        ncref_route_finish(call, NCREF_PERMANENT);
    else if (!take_shortcut(call))
        enqueue(call);
}

void ncref_route_later(struct ncref_call *call)
{
    ncref_list_append(&delayed, &call->link);
    delayed_due_us = ncref_min(delayed_due_us, call->retry.due_us);
}

static int set_redirect_url(struct ncref_call *call, const char *target)
{
    struct ncref_url url = ncref_url_split(target);
    if (!ncref_url_is_web(&url) || !ncref_url_has_valid_host(&url))
        return NCREF_FAIL(call->err, NCREF_EFETCH,
                          "the server redirects to %s, which is not an http or https URL",
                          ncref_location_shown(target).text);
    if (++call->redirects > MAX_REDIRECTS)
        return NCREF_FAIL(call->err, NCREF_EFETCH,
                          "the redirects do not end (the last is to %s); if that is a login, check "
                          "its entry in ~/.netrc",
                          ncref_location_shown(target).text);
    struct ncref_buf wire = {0};
    ncref_url_for_wire(&url, &wire);
    return set_url(call, &wire) ? NC_NOERR : NCREF_FAIL_MEMORY(call->err);
}

static void log_in(struct ncref_call *call)
{
    /* A wrong password that is sent a hundred times locks the account. */
    if (call->host == login.refusing_host && call->submitted_us < login.ended_us) {
        *call->err = login.refusal;
        ncref_route_finish(call, NCREF_PERMANENT);
    } else if (call->has_awaited_login) {
        enqueue(call);
    } else if (login.call) {
        call->has_awaited_login = true;
        ncref_list_append(&parked, &call->link);
    } else if (login.ended_us >= call->routed_us) { /* another has logged in meanwhile */
        call->has_awaited_login = true;
        ncref_route_start(call);
    } else {
        login.call = call;
        enqueue(call);
    }
}

void ncref_route_redirect(struct ncref_call *call, const char *target)
{
    call->first_host->habits.is_gateway = true;
    if (set_redirect_url(call, target) != NC_NOERR) {
        ncref_route_finish(call, NCREF_PERMANENT);
        return;
    }
    bool is_elsewhere = login.call != call && !ncref_call_is_at_first_host(call);
    if (is_elsewhere && !call->host->habits.has_served_data && has_password(call)) {
        log_in(call);
        return;
    }
    enqueue(call);
    /* This is no step of a login, so the call's followers need not wait for the reply. */
    if (is_elsewhere && call->host->habits.has_served_data) {
        ncref_shortcut_remember(call);
        ncref_route_followers(call, false);
    }
}

void ncref_route_away_from(struct ncref_http_host *host)
{
    for (struct ncref_call *queued; (queued = ncref_call_of(ncref_queue_pop(host)));)
        ncref_list_append(&parked, &queued->link);
    ncref_inbox_resume();
}

void ncref_routes_resume(void)
{
    struct ncref_link resumed;
    ncref_list_move_all(&parked, &resumed);
    NCREF_LIST_EACH (link, &resumed) {
        ncref_list_remove(link);
        ncref_route_start(NCREF_CONTAINER_OF(link, struct ncref_call, link));
    }
}

uint64_t ncref_routes_run_due(uint64_t now_us)
{
    if (now_us < delayed_due_us)
        return delayed_due_us;
    delayed_due_us = NCREF_NEVER;
    NCREF_LIST_EACH (link, &delayed) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        if (call->retry.due_us > now_us) {
            delayed_due_us = ncref_min(delayed_due_us, call->retry.due_us);
        } else {
            ncref_list_remove(link);
            ncref_route_start(call);
        }
    }
    return delayed_due_us;
}

void ncref_routes_take_finished(struct ncref_link *list)
{
    ncref_list_move_all(&finished, list);
}

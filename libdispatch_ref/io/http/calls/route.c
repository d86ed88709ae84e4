#include "io/http/calls/route.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/http/calls/login_queue.h"
#include "io/http/calls/service.h"
#include "io/http/wire/loop.h"
#include "io/location.h"

#include <stdlib.h>

#define MAX_REDIRECTS 20

static struct ncref_link delayed;
static uint64_t delayed_due_us;
static struct ncref_link parked; /* until ncref_inbox_resume */
static struct ncref_link finished;

void ncref_routes_init(void)
{
    ncref_list_init(&delayed);
    ncref_list_init(&parked);
    ncref_list_init(&finished);
    delayed_due_us = NCREF_NEVER;
}

/* One that has been tried before goes first. */
static void enqueue(struct ncref_call *call)
{
    ncref_queue_add(call->host, &call->ticket, call->retry.was_sent);
}

/* Makes `url`, which it takes over, the one for the next attempt. It may be null. */
static bool aim(struct ncref_call *call, char *url)
{
    struct ncref_http_host *host = url ? ncref_http_host_for(url) : NULL;
    if (!host) {
        free(url);
        return false;
    }
    free(call->url);
    call->url = url;
    call->host = host;
    call->was_secure |= host->origin.is_secure;
    return true;
}

static int aim_at_text(struct ncref_call *call, struct ncref_buf *url)
{
    if (url->failed)
        ncref_buf_reset(url);
    return aim(call, url->data) ? NC_NOERR : NCREF_FAIL_MEMORY(call->err);
}

/* Without memory, the call goes the long way. */
static bool take_shortcut(struct ncref_call *call)
{
    const char *url = ncref_shortcut_find(call);
    if (!url || !aim(call, strdup(url)))
        return false;
    ncref_shortcut_note_taken(call);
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
    ncref_login_queue_leave(call);
    ncref_route_followers(call, verdict == NCREF_CANCELLED);
    free(call->url);
    call->url = NULL;
    ncref_list_append(&finished, &call->link);
}

void ncref_route_cancel(struct ncref_call *call)
{
    ncref_queue_remove(&call->ticket);
    (void)ncref_shortcut_stop_following(call);
    ncref_list_remove(&call->link);
    ncref_route_finish(call, NCREF_CANCELLED);
}

static int set_out(struct ncref_call *call, struct ncref_buf *url)
{
    call->redirects = 0;
    call->was_secure = false;
    call->routed_us = call->first_host ? ncref_now_us() : call->submitted_us;
    NCREF_TRY(aim_at_text(call, url));
    call->first_host = call->host;
    ncref_shortcut_note_set_out(call);
    return NC_NOERR;
}

void ncref_route_again(struct ncref_call *call)
{
    struct ncref_buf url = {0};
    enum ncref_addressing addressing = call->service->address(call, &url);
    if (addressing != NCREF_ADDRESS_READY)
        ncref_buf_reset(&url);

    if (addressing == NCREF_ADDRESS_PENDING)
        ncref_list_append(&parked, &call->link);
    else if (addressing == NCREF_ADDRESS_FAILED || set_out(call, &url) != NC_NOERR)
        ncref_route_finish(call, NCREF_LASTING);
    else if (!take_shortcut(call))
        enqueue(call);
}

void ncref_route_new(struct ncref_call *call, uint64_t now_us)
{
    call->submitted_us = now_us;
    if (call->service)
        ncref_route_again(call);
    else
        ncref_route_finish(call, NCREF_CALL_FAIL(call, NCREF_LASTING, NC_EURL,
                                                 "this is not a URL that ncref can read"));
}

void ncref_route_later(struct ncref_call *call)
{
    ncref_list_append(&delayed, &call->link);
    delayed_due_us = ncref_min(delayed_due_us, call->retry.due_us);
}

static int aim_at_redirect(struct ncref_call *call, const char *target)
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
    return aim_at_text(call, &wire);
}

void ncref_route_redirect(struct ncref_call *call, const char *target)
{
    ncref_shortcut_note_redirect(call);
    enum ncref_login_turn turn = aim_at_redirect(call, target) == NC_NOERR
                                     ? ncref_login_queue_enter(call)
                                     : NCREF_LOGIN_FAIL;
    if (turn == NCREF_LOGIN_FAIL)
        ncref_route_finish(call, NCREF_LASTING);
    else if (turn == NCREF_LOGIN_WAIT)
        ncref_list_append(&parked, &call->link);
    else if (turn == NCREF_LOGIN_START_OVER)
        ncref_route_again(call);
    else
        enqueue(call);
    /* This is no step of a login, so the call's followers need not wait for the reply. */
    if (turn == NCREF_LOGIN_NONE && call->host != call->first_host &&
        call->host->habits.has_served_data) {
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
        ncref_route_again(NCREF_CONTAINER_OF(link, struct ncref_call, link));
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
            ncref_route_again(call);
        }
    }
    return delayed_due_us;
}

void ncref_routes_take_finished(struct ncref_link *list)
{
    ncref_list_move_all(&finished, list);
}

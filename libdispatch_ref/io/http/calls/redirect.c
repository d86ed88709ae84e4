#include "io/http/calls/redirect.h"

#include "base/thread.h"
#include "io/http/hosts/host.h"
#include "io/http/calls/inbox.h"
#include "io/http/calls/network.h"
#include "io/http/calls/shortcut.h"
#include "io/http/web/web.h"
#include "io/location.h"

#define MAX_REDIRECTS 20

static const struct ncref_call *logging_in;
static uint64_t last_login_us;
static const struct ncref_http_host *refusing_host; /* if that login failed, */
static struct ncref_error refusal;                  /* and how */

void ncref_redirect_settle(const struct ncref_call *call)
{
    if (logging_in != call)
        return;
    logging_in = NULL;
    last_login_us = ncref_now_us();
    bool was_refused = call->verdict == NCREF_LASTING && call->err->code == NCREF_EDENIED &&
                       ncref_web_has_password(call);
    refusing_host = was_refused ? call->host : NULL;
    if (was_refused)
        refusal = *call->err;
    ncref_inbox_resume();
}

void ncref_redirects_forget_calls(void)
{
    logging_in = NULL;
}

/* A burst of calls is sent to the login host together. One goes on, and the others start over
 * when it has brought the cookie. True if this one was taken care of. */
static bool waits_for_login(struct ncref_call *call)
{
    bool serves_data = call->host == call->first_host || call->host->has_served_data;
    if (serves_data || logging_in == call || !ncref_web_has_password(call))
        return false;
    /* A wrong password that is sent a hundred times locks the account. */
    if (call->host == refusing_host && call->submitted_us < last_login_us) {
        *call->err = refusal;
        ncref_call_finish(call, NCREF_LASTING);
        return true;
    }
    if (call->awaited_login)
        return false;
    if (!logging_in && last_login_us < call->routed_us) {
        logging_in = call;
        return false;
    }
    call->awaited_login = true;
    if (logging_in)
        ncref_network_park(call);
    else
        ncref_call_route(call);
    return true;
}

static int aim_at(struct ncref_call *call, const char *target)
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
    return ncref_call_aim(call, &wire);
}

void ncref_redirect_follow(struct ncref_call *call, const char *target)
{
    ncref_http_host_note_success(call, ncref_now_us());
    call->first_host->is_gateway = true;
    call->took_shortcut = false;
    if (aim_at(call, target) != NC_NOERR) {
        ncref_call_finish(call, NCREF_LASTING);
        return;
    }
    if (waits_for_login(call))
        return;
    ncref_http_host_enqueue(call, true);
    /* This is no step of a login, so the call's followers need not wait for the reply. */
    if (call->host != call->first_host && call->host->has_served_data && logging_in != call)
        ncref_shortcut_remember(call);
}

#include "io/http/calls/login_queue.h"

#include "base/thread.h"
#include "io/http/calls/service.h"

static const struct ncref_call *logging_in;
static uint64_t last_login_us;
static const struct ncref_http_host *refusing_host; /* if that login failed, */
static struct ncref_error refusal;                  /* and how */

static bool has_password(const struct ncref_call *call)
{
    return call->service->has_password && call->service->has_password(call);
}

enum ncref_login_turn ncref_login_queue_enter(struct ncref_call *call)
{
    if (logging_in == call)
        return NCREF_LOGIN_LEAD;
    if (call->host == call->first_host || call->host->habits.has_served_data || !has_password(call))
        return NCREF_LOGIN_NONE;
    /* A wrong password that is sent a hundred times locks the account. */
    if (call->host == refusing_host && call->submitted_us < last_login_us) {
        *call->err = refusal;
        return NCREF_LOGIN_FAIL;
    }
    if (call->login_queue.has_waited)
        return NCREF_LOGIN_NONE;
    if (!logging_in && last_login_us < call->routed_us) {
        logging_in = call;
        return NCREF_LOGIN_LEAD;
    }
    call->login_queue.has_waited = true;
    return logging_in ? NCREF_LOGIN_WAIT : NCREF_LOGIN_START_OVER;
}

void ncref_login_queue_leave(const struct ncref_call *call)
{
    if (logging_in != call)
        return;
    logging_in = NULL;
    last_login_us = ncref_now_us();
    bool was_refused =
        call->verdict == NCREF_LASTING && call->err->code == NCREF_EDENIED && has_password(call);
    refusing_host = was_refused ? call->host : NULL;
    if (was_refused)
        refusal = *call->err;
    ncref_inbox_resume();
}

void ncref_login_queue_forget_calls(void)
{
    logging_in = NULL;
}

#include "io/cloud/access.h"

#include "base/map.h"
#include "base/thread.h"
#include "io/user.h"

#include <stdlib.h>

static struct ncref_map accesses;

struct ncref_access *ncref_access_for(struct ncref_slice name)
{
    struct ncref_access *access =
        ncref_map_obtain(&accesses, name.start, name.size, sizeof(struct ncref_access));
    unsigned generation = ncref_env_generation();
    if (access && access->generation != generation)
        *access = (struct ncref_access){.generation = generation};
    return access;
}

static bool is_write(const struct ncref_call *call)
{
    return call->method && !ncref_call_is_head(call);
}

static bool was_denied(const struct ncref_call *call, enum ncref_auth auth)
{
    return call->auth.denied & 1U << auth;
}

static bool has_credentials(struct ncref_access *access, enum ncref_auth auth)
{
    if (auth == NCREF_AUTH_FALLBACK)
        return access->fallback &&
               ncref_credentials_are_set(ncref_login_credentials(access->fallback));
    return auth == NCREF_AUTH_CONFIGURED && access->is_configured;
}

/* Public data must stay readable with credentials that are stale, restricted or meant for another
 * store, and with a wrong clock. False if the read has tried everything. */
static bool choose_untried(const struct ncref_access *access, struct ncref_call *call)
{
    if (access->is_configured && !was_denied(call, NCREF_AUTH_CONFIGURED))
        call->auth.chosen = NCREF_AUTH_CONFIGURED;
    else if (access->fallback && !was_denied(call, NCREF_AUTH_FALLBACK))
        call->auth.chosen = NCREF_AUTH_FALLBACK;
    else if (!was_denied(call, NCREF_AUTH_NONE))
        call->auth.chosen = NCREF_AUTH_NONE;
    else
        return false;
    return true;
}

int ncref_access_prepare(struct ncref_access *access, struct ncref_call *call)
{
    if (is_write(call))
        call->auth.chosen = access->is_configured ? NCREF_AUTH_CONFIGURED : NCREF_AUTH_FALLBACK;
    else if (!call->auth.has_chosen)
        call->auth.chosen = access->accepted;
    call->auth.has_chosen = true;
    if (call->auth.chosen == NCREF_AUTH_FALLBACK && !access->fallback)
        call->auth.chosen = NCREF_AUTH_CONFIGURED;

    if (call->auth.chosen == NCREF_AUTH_FALLBACK) {
        int status = ncref_login_prepare(access->fallback, call, NCREF_NEEDS_CREDENTIALS);
        if (status == NC_NOERR || status == NCREF_PARKED || is_write(call))
            return status;
        call->auth.denied |= 1U << NCREF_AUTH_FALLBACK;
        if (!choose_untried(access, call)) /* the server's denial then gets the advice */
            call->auth.chosen = NCREF_AUTH_NONE;
    }
    if (call->auth.chosen == NCREF_AUTH_NONE || !access->profile)
        return NC_NOERR;
    return ncref_login_prepare(access->profile, call,
                               is_write(call) ? NCREF_NEEDS_CREDENTIALS : NCREF_WANTS_CREDENTIALS);
}

enum ncref_auth ncref_access_use(struct ncref_access *access, struct ncref_call *call)
{
    call->auth.sent =
        has_credentials(access, call->auth.chosen) ? call->auth.chosen : NCREF_AUTH_NONE;
    if (call->auth.sent != NCREF_AUTH_NONE)
        call->auth.sent_us = ncref_now_us();
    return call->auth.sent;
}

static bool renew(const struct ncref_access *access, struct ncref_call *call,
                  enum ncref_denial denial)
{
    enum ncref_auth used = call->auth.sent;
    struct ncref_login *login = used == NCREF_AUTH_FALLBACK ? access->fallback : access->profile;
    if (denial == NCREF_DENIED || used == NCREF_AUTH_NONE || !login || call->auth.has_renewed)
        return false;
    call->auth.has_renewed = true;
    /* What was fetched for this very call will be the same again, unless it has expired. */
    ncref_login_expire(login,
                       denial == NCREF_DENIED_AS_EXPIRED ? call->auth.sent_us : call->submitted_us);
    return true;
}

/* If nothing is accepted, credentials go once more, so that the user's error is about them. */
static bool choose_for_error(struct ncref_access *access, struct ncref_call *call)
{
    if (call->auth.sent != NCREF_AUTH_NONE || ncref_access_failure(access, call))
        return false;
    call->auth.chosen = access->fallback ? NCREF_AUTH_FALLBACK : NCREF_AUTH_CONFIGURED;
    if (!has_credentials(access, call->auth.chosen) || call->auth.is_last_try)
        return false;
    call->auth.is_last_try = true;
    return true;
}

bool ncref_access_reconsider(struct ncref_access *access, struct ncref_call *call,
                             const struct ncref_reply *reply, enum ncref_denial denial)
{
    if (ncref_reply_is_success(reply)) {
        access->may_be_private = call->auth.sent != NCREF_AUTH_NONE;
        if (call->auth.denied || (is_write(call) && call->auth.chosen == NCREF_AUTH_FALLBACK))
            access->accepted = call->auth.sent;
        return false;
    }
    /* When credentials lapse in mid-run, a chunk that is only hidden must not read as fill. */
    bool may_be_hidden = reply->status == 404 && access->may_hide_objects &&
                         access->may_be_private && call->auth.denied &&
                         call->auth.sent == NCREF_AUTH_NONE;
    if (denial == NCREF_NOT_DENIED && !may_be_hidden)
        return false;
    if (renew(access, call, denial))
        return true;
    call->auth.denied |= 1U << call->auth.sent;
    /* A fallback that had nothing to send counts too, so that this ends. */
    if (call->auth.chosen == NCREF_AUTH_FALLBACK)
        call->auth.denied |= 1U << NCREF_AUTH_FALLBACK;
    return !is_write(call) && (choose_untried(access, call) || choose_for_error(access, call));
}

const char *ncref_access_failure(const struct ncref_access *access, const struct ncref_call *call)
{
    const struct ncref_error *failure = access->fallback && was_denied(call, NCREF_AUTH_FALLBACK)
                                            ? ncref_login_failure(access->fallback)
                                            : NULL;
    return failure ? failure->text : NULL;
}

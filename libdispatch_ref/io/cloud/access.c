#include "io/cloud/access.h"

#include "base/map.h"
#include "base/thread.h"
#include "io/user.h"

#include <stdlib.h>

/* In call->service_flags. The lowest bits hold the chosen caller. */
enum {
    IDENTITY_BITS = 3,
    HAS_CHOSEN = 4,
    SENT_CREDENTIALS = 8, /* its last attempt */
    RENEWED = 16,
    IS_LAST = 32,
    FIRST_TRIED = 64, /* and the next two bits, one for each caller */
    ANY_TRIED = 7 * FIRST_TRIED,
};

static struct ncref_map accesses;

struct ncref_access *ncref_access_for(struct ncref_slice name)
{
    struct ncref_map_entry *entry = ncref_map_add(&accesses, name.start, name.size);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof(struct ncref_access));
    struct ncref_access *access = entry ? entry->value : NULL;
    unsigned generation = ncref_env_generation();
    if (access && access->generation != generation)
        *access = (struct ncref_access){.generation = generation};
    return access;
}

bool ncref_call_set_once(struct ncref_call *call, unsigned flag)
{
    bool was_set = call->service_flags & flag;
    call->service_flags |= flag;
    return !was_set;
}

static bool is_write(const struct ncref_call *call)
{
    return call->method && !ncref_call_is_head(call);
}

static enum ncref_caller chosen(const struct ncref_call *call)
{
    return (enum ncref_caller)(call->service_flags & IDENTITY_BITS);
}

static void choose(struct ncref_call *call, enum ncref_caller caller)
{
    call->service_flags = (call->service_flags & ~(unsigned)IDENTITY_BITS) | HAS_CHOSEN | caller;
}

static unsigned tried_flag(enum ncref_caller caller)
{
    return (unsigned)FIRST_TRIED << caller;
}

static bool was_tried(const struct ncref_call *call, enum ncref_caller caller)
{
    return call->service_flags & tried_flag(caller);
}

static bool has_credentials(struct ncref_access *access, enum ncref_caller caller)
{
    if (caller == NCREF_AS_FALLBACK)
        return access->fallback &&
               ncref_credentials_are_set(ncref_login_credentials(access->fallback));
    return caller == NCREF_AS_CONFIGURED && access->is_configured;
}

/* Public data must stay readable with credentials that are stale, restricted or meant for another
 * store, and with a wrong clock. False if the read has tried everything. */
static bool choose_untried(const struct ncref_access *access, struct ncref_call *call)
{
    if (access->is_configured && !was_tried(call, NCREF_AS_CONFIGURED))
        choose(call, NCREF_AS_CONFIGURED);
    else if (access->fallback && !was_tried(call, NCREF_AS_FALLBACK))
        choose(call, NCREF_AS_FALLBACK);
    else if (!was_tried(call, NCREF_AS_NOBODY))
        choose(call, NCREF_AS_NOBODY);
    else
        return false;
    return true;
}

enum ncref_addressing ncref_access_prepare(struct ncref_access *access, struct ncref_call *call)
{
    if (is_write(call))
        choose(call, access->is_configured ? NCREF_AS_CONFIGURED : NCREF_AS_FALLBACK);
    else if (!(call->service_flags & HAS_CHOSEN))
        choose(call, access->accepted);
    if (chosen(call) == NCREF_AS_FALLBACK && !access->fallback)
        choose(call, NCREF_AS_CONFIGURED);

    if (chosen(call) == NCREF_AS_FALLBACK) {
        enum ncref_addressing addressing =
            ncref_login_prepare(access->fallback, call, NCREF_NEEDS_CREDENTIALS);
        if (addressing != NCREF_ADDRESS_FAILED || is_write(call))
            return addressing;
        call->service_flags |= tried_flag(NCREF_AS_FALLBACK);
        if (!choose_untried(access, call))
            choose(call, NCREF_AS_NOBODY); /* for the server's denial, which gets the advice */
    }
    if (chosen(call) == NCREF_AS_NOBODY || !access->profile)
        return NCREF_ADDRESS_READY;
    return ncref_login_prepare(access->profile, call,
                               is_write(call) ? NCREF_NEEDS_CREDENTIALS : NCREF_WANTS_CREDENTIALS);
}

enum ncref_caller ncref_access_use(struct ncref_access *access, struct ncref_call *call)
{
    call->service_flags &= ~(unsigned)SENT_CREDENTIALS;
    if (has_credentials(access, chosen(call))) {
        call->service_flags |= SENT_CREDENTIALS;
        call->signed_us = ncref_now_us();
    }
    return ncref_access_used(call);
}

enum ncref_caller ncref_access_used(const struct ncref_call *call)
{
    return call->service_flags & SENT_CREDENTIALS ? chosen(call) : NCREF_AS_NOBODY;
}

static bool renew(const struct ncref_access *access, struct ncref_call *call,
                  enum ncref_denial denial)
{
    enum ncref_caller used = ncref_access_used(call);
    struct ncref_login *login = used == NCREF_AS_FALLBACK ? access->fallback : access->profile;
    if (denial == NCREF_DENIED || used == NCREF_AS_NOBODY || !login ||
        !ncref_call_set_once(call, RENEWED))
        return false;
    /* What was fetched for this very call will be the same again, unless it has expired. */
    ncref_login_expire(login,
                       denial == NCREF_DENIED_AS_EXPIRED ? call->signed_us : call->submitted_us);
    return true;
}

/* If nothing is accepted, credentials go once more, so that the user's error is about them. */
static bool choose_for_error(struct ncref_access *access, struct ncref_call *call)
{
    if (ncref_access_used(call) != NCREF_AS_NOBODY || ncref_access_failure(access, call))
        return false;
    choose(call, access->fallback ? NCREF_AS_FALLBACK : NCREF_AS_CONFIGURED);
    return has_credentials(access, chosen(call)) && ncref_call_set_once(call, IS_LAST);
}

bool ncref_access_reconsider(struct ncref_access *access, struct ncref_call *call,
                             const struct ncref_reply *reply, enum ncref_denial denial)
{
    if (ncref_reply_is_success(reply)) {
        access->may_be_private = ncref_access_used(call) != NCREF_AS_NOBODY;
        if ((call->service_flags & ANY_TRIED) ||
            (is_write(call) && chosen(call) == NCREF_AS_FALLBACK))
            access->accepted = ncref_access_used(call);
        return false;
    }
    /* When credentials lapse in mid-run, a chunk that is only hidden must not read as fill. */
    bool may_be_hidden = reply->status == 404 && access->may_hide_objects &&
                         access->may_be_private && (call->service_flags & ANY_TRIED) &&
                         ncref_access_used(call) == NCREF_AS_NOBODY;
    if (denial == NCREF_NOT_DENIED && !may_be_hidden)
        return false;
    if (renew(access, call, denial))
        return true;
    call->service_flags |= tried_flag(ncref_access_used(call));
    if (chosen(call) == NCREF_AS_FALLBACK) /* even if it had nothing to send, so that this ends */
        call->service_flags |= tried_flag(NCREF_AS_FALLBACK);
    return !is_write(call) && (choose_untried(access, call) || choose_for_error(access, call));
}

const char *ncref_access_failure(const struct ncref_access *access, const struct ncref_call *call)
{
    const struct ncref_error *failure = access->fallback && was_tried(call, NCREF_AS_FALLBACK)
                                            ? ncref_login_failure(access->fallback)
                                            : NULL;
    return failure ? failure->text : NULL;
}

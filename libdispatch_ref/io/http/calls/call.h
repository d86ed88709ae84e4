/* A call: one HTTP operation, carried through redirects and retries by a series of attempts.
 *
 * Its kind knows what to ask and what a good reply is. Its service knows the address and the
 * credentials. Once submitted it is under the network lock, except for the fields marked. */
#ifndef NCREF_IO_HTTP_CALL_H
#define NCREF_IO_HTTP_CALL_H

#include "base/list.h"
#include "io/http/wire/headers.h"
#include "io/http/wire/reply.h"
#include "io/transfer.h"

#include <string.h>

/* With the last three, the call's error says why. */
enum ncref_verdict {
    NCREF_GO_ON,     /* nothing is decided yet */
    NCREF_COMPLETE,  /* the call has its result */
    NCREF_ASK_AGAIN, /* a good reply held only a part */
    NCREF_CANCELLED,
    NCREF_PASSING,   /* a failure that another attempt may not meet */
    NCREF_THROTTLED, /* the same, and a sign of too many connections */
    NCREF_LASTING,
};

struct ncref_call;

struct ncref_call_kind {
    /* Adds the headers for the next attempt. */
    void (*prepare)(struct ncref_call *call, struct ncref_headers *headers);
    /* These three see a successful reply: its headers, its body in pieces, and its end. */
    enum ncref_verdict (*start)(struct ncref_call *call, const struct ncref_reply *reply);
    enum ncref_verdict (*take)(struct ncref_call *call, const uint8_t *bytes, size_t size);
    enum ncref_verdict (*end)(struct ncref_call *call, struct ncref_reply *reply);
    /* Sees any other reply, and leaves it to the general rules with NCREF_GO_ON. */
    enum ncref_verdict (*refused)(struct ncref_call *call, const struct ncref_reply *reply);
    struct ncref_request_subject (*subject)(const struct ncref_call *call);
    /* Makes the call unreachable for wishes. */
    void (*detach_locked)(struct ncref_call *call);
    /* Reports `verdict` and frees the call. No lock is held. What takes time goes into `jobs`, for
     * the pool. */
    void (*finish)(struct ncref_call *call, struct ncref_jobs *jobs);
};

struct ncref_call {
    struct ncref_transfer transfer;

    /* Set before it is submitted. */
    const struct ncref_call_kind *kind;
    const char *location;
    const char *method; /* null for GET */
    const char *query;  /* null, or escaped and sorted parameters for a bucket's API */
    const void *body;
    size_t body_size;
    struct ncref_error *err;
    const struct ncref_settings *settings;
    enum ncref_priority priority;
    uint64_t expected_bytes; /* of the reply, roughly */
    bool is_resumable;       /* a reply that is broken off can go on where it stopped */
    bool is_probe;
    bool may_be_remapped; /* it reads a target, so a failure may suggest REMAP */

    /* Under the io lock. */
    unsigned wishes;
    struct ncref_link inbox_link;

    struct ncref_link
        link; /* in a host's queue, or among the following, delayed, parked or finished */
    enum ncref_call_state {
        NCREF_CALL_NEW,
        NCREF_CALL_QUEUED,
        NCREF_CALL_FOLLOWING,
        NCREF_CALL_ACTIVE,
        NCREF_CALL_WAITING,
        NCREF_CALL_FINISHED
    } state;
    enum ncref_verdict verdict;
    const struct ncref_service *service;
    void *service_state;
    unsigned service_flags;
    const char *ca_bundle; /* the service's own choice, as a string that is never freed, or null */
    uint64_t signed_us;
    char *url; /* of the next or current attempt */
    struct ncref_http_host *host;
    struct ncref_http_host *first_host; /* the one that the location itself names */
    struct ncref_attempt *attempt;
    struct ncref_link leader_link; /* among its first host's leaders (shortcut.h), */
    struct ncref_link followers;   /* and then the calls that wait for it */

    /* While it is active; see traffic.h. */
    _Atomic uint64_t due_bytes; /* still to come of its reply, roughly */
    bool is_on_new_connection;
    bool is_connecting;

    uint64_t submitted_us;
    uint64_t routed_us;        /* when it last set out from its location */
    uint64_t due_us;           /* while delayed */
    uint64_t failing_since_us; /* or 0 */
    unsigned failures;         /* since it last made progress */
    unsigned stalls;
    unsigned redirects;
    unsigned failed_shortcuts;
    bool made_progress; /* set by the kind: this attempt brought bytes that none before it did */
    bool is_in_bucket;  /* set by the kind: by its URL, or by the form of a refusal */
    bool is_pinned;     /* set by the kind: a reply from another object would be noticed */
    bool took_shortcut; /* `url` is where an earlier call was redirected */
    bool follows_nobody;
    bool was_secure; /* some hop since its location was https */
    bool awaited_login;
    bool was_sent;
    bool was_ahead; /* it was promoted */
    bool shuns_idle_connections;
};

static inline bool ncref_call_is_head(const struct ncref_call *call)
{
    return call->method && strcmp(call->method, "HEAD") == 0;
}

/* A probe may be keeping netCDF-C from an OPeNDAP server, which a bucket is not. */
static inline bool ncref_call_has_one_attempt(const struct ncref_call *call)
{
    return call->is_probe && !call->is_in_bucket;
}

/* Records a failure and yields its verdict. */
#define NCREF_CALL_FAIL(call, verdict, ...) (ncref_error_set((call)->err, __VA_ARGS__), (verdict))

/* Adds to the call's error message. */
void ncref_call_explain(struct ncref_call *call, const char *format, ...) NCREF_PRINTF(2);

/* Makes `url`, which it takes over, the one for the next attempt. */
int ncref_call_aim(struct ncref_call *call, struct ncref_buf *url);
/* Sends a call that is in no list to its location, as at first. */
void ncref_call_route(struct ncref_call *call);
/* Sends a call that was just unqueued, unless it takes or awaits a shortcut. */
void ncref_call_start(struct ncref_call *call, uint64_t now_us);
/* Decides what follows an attempt. NCREF_GO_ON leaves a refusal to be judged here. */
void ncref_call_conclude(struct ncref_call *call, enum ncref_verdict verdict,
                         const struct ncref_reply *reply);
/* Ends a call that has no attempt and is in no list. */
void ncref_call_finish(struct ncref_call *call, enum ncref_verdict verdict);

#endif

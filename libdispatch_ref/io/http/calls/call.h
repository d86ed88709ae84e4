/* A call: one HTTP operation, carried through redirects and retries by a series of attempts.
 *
 * Its kind knows what to ask and what a good reply is. Its service knows the address and the
 * credentials. Once submitted it is under the network lock, except where this says otherwise. */
#ifndef NCREF_IO_HTTP_CALLS_CALL_H
#define NCREF_IO_HTTP_CALLS_CALL_H

#include "io/http/calls/inbox.h"
#include "io/http/calls/retry.h"
#include "io/http/calls/shortcut.h"
#include "io/http/hosts/host.h"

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
    /* Optional. From then on, nobody can promote or cancel the call. The io lock is held. */
    void (*detach_locked)(struct ncref_call *call);
    /* Reports call->verdict and frees the call. No lock is held. What takes time goes into `jobs`,
     * for the pool. */
    void (*finish)(struct ncref_call *call, struct ncref_jobs *jobs);
};

struct ncref_call {
    /* Set before it is submitted. */
    const struct ncref_call_kind *kind;
    const struct ncref_service *service; /* null if the location is no valid URL */
    const char *location;
    const char *method; /* null for GET */
    const char *query;  /* null, or escaped and sorted parameters for a bucket's API */
    const void *body;
    size_t body_size;
    struct ncref_error *err;
    const struct ncref_settings *settings;
    bool is_probe;
    bool is_warm_up;      /* it only opens a connection, and nobody looks at its reply */
    bool is_pinned;       /* a reply from another object would be noticed */
    bool may_be_remapped; /* it reads a target, so a failure may suggest REMAP */

    /* Written by the kind. */
    bool made_progress; /* this attempt brought bytes that none before it did */
    bool is_in_bucket;  /* by its URL, or by the form of a refusal */

    /* Written by the service. */
    void *service_state;
    unsigned service_flags;
    const char *ca_bundle; /* a string that is never freed, or null */
    uint64_t signed_us;

    /* Written by route.c. */
    char *url; /* of the next or current attempt */
    struct ncref_http_host *host;
    struct ncref_http_host *first_host; /* the one that the location itself names */
    uint64_t submitted_us;              /* or 0 while it is new */
    uint64_t routed_us;                 /* when it last set out from its location */
    unsigned redirects;
    bool was_secure;            /* some hop since its location was https */
    struct ncref_link link;     /* among the delayed, the parked or the finished */
    enum ncref_verdict verdict; /* NCREF_GO_ON until it is finished */

    /* Each of these is written by the file of its name. */
    struct ncref_ticket ticket;
    struct ncref_inbox_entry inbox; /* under the io lock */
    struct ncref_retry retry;
    struct ncref_shortcut shortcut;
    struct {
        bool has_waited;
    } login_queue;
    struct {
        enum ncref_verdict verdict; /* of the current attempt; its loop sets it without the lock */
        bool is_cancelled;
        bool shuns_idle_connections;
    } send;
};

static inline struct ncref_call *ncref_call_of(struct ncref_ticket *ticket)
{
    return ticket ? NCREF_CONTAINER_OF(ticket, struct ncref_call, ticket) : NULL;
}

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

#endif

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
    NCREF_CONTINUE,  /* nothing is decided yet */
    NCREF_COMPLETE,  /* the call has its result */
    NCREF_ASK_AGAIN, /* a good reply held only a part */
    NCREF_CANCELLED,
    NCREF_TRANSIENT, /* a failure that another attempt may not meet */
    NCREF_THROTTLED, /* the same, and a sign of too many connections */
    NCREF_PERMANENT,
};

struct ncref_call;

struct ncref_call_kind {
    /* Adds the headers for the next attempt. */
    void (*prepare)(struct ncref_call *call, struct ncref_headers *headers);
    /* These three see a successful reply: its headers, its body in pieces, and its end. */
    enum ncref_verdict (*start)(struct ncref_call *call, const struct ncref_reply *reply);
    enum ncref_verdict (*take)(struct ncref_call *call, const uint8_t *bytes, size_t size);
    enum ncref_verdict (*end)(struct ncref_call *call, struct ncref_reply *reply);
    /* Sees any other reply, and leaves it to the general rules with NCREF_CONTINUE. */
    enum ncref_verdict (*refused)(struct ncref_call *call, const struct ncref_reply *reply);
    /* Reports call->verdict and frees the call. No lock is held. What takes time goes into `jobs`,
     * for the pool. */
    void (*finish)(struct ncref_call *call, struct ncref_jobs *jobs);
};

/* The call must wait, and is given to its service again after ncref_inbox_resume. */
#define NCREF_PARKED (-1001)

/* What differs between plain HTTP and each cloud. All of it runs under the network lock. */
struct ncref_service {
    /* Appends the URL for the call's location. Returns a status, or NCREF_PARKED. */
    int (*address)(struct ncref_call *call, struct ncref_buf *url);
    /* Adds the credentials, if any, that belong to call->host. */
    void (*authorize)(struct ncref_call *call, struct ncref_headers *headers);
    /* Optional. Sees each reply of the first host. True has a refused call start over. */
    bool (*reconsider)(struct ncref_call *call, const struct ncref_reply *reply);
    /* What to try when access is denied. */
    const char *(*advice)(const struct ncref_call *call);
    /* Optional. Whether the next attempt would carry a password. */
    bool (*has_password)(const struct ncref_call *call);
    /* Optional. Whether call->host is one of NASA's gateways, which redirect to a bucket. */
    bool (*is_earthdata)(const struct ncref_call *call);
    bool lacks_suffix_ranges;
    bool is_metadata; /* its first host may be a metadata service, which is barred to all others */
};

/* The credentials that a call to a bucket can carry, in the order in which they are tried. */
enum ncref_auth {
    NCREF_AUTH_CONFIGURED, /* the keys or token that the user has set, if any */
    NCREF_AUTH_FALLBACK,   /* from a login that is asked only after a denial, or before a write */
    NCREF_AUTH_NONE,
};

struct ncref_call {
    /* Set before it is submitted. */
    const struct ncref_call_kind *kind;
    const struct ncref_service *service; /* null if the location is no valid URL */
    const char *location;
    const char *method; /* null for GET */
    const char *query;  /* for a bucket's API: escaped, sorted, with '=' after each name */
    const void *body;
    size_t body_size;
    struct ncref_error *err;
    const struct ncref_settings *settings;
    bool is_probe;
    bool is_warm_up;               /* it only opens a connection, and nobody looks at its reply */
    struct ncref_request *request; /* the read that it serves, or null, */
    const char *action;            /* and then what it does, for messages: "list" */

    /* Written by the kind. */
    bool made_progress; /* this attempt brought bytes that none before it did */
    bool is_in_bucket;  /* by its URL, or by the form of a refusal */

    /* Written by the service. */
    void *service_state;
    const char *ca_bundle; /* a string that is never freed, or null */
    struct {
        enum ncref_auth chosen;
        bool has_chosen;
        enum ncref_auth sent; /* with the last attempt */
        uint64_t sent_us;
        unsigned denied; /* a bit for each enum ncref_auth */
        bool has_renewed;
        bool is_last_try;
    } auth;
    bool has_changed_region;
    bool has_awaited_region;

    /* Written by route.c. */
    char *url; /* of the next or current attempt */
    struct ncref_http_host *host;
    struct ncref_http_host *first_host; /* the one that the location itself names */
    uint64_t submitted_us;              /* or 0 while it is new */
    uint64_t routed_us;                 /* when it last started from its location */
    unsigned redirects;
    bool is_cancelled;
    bool has_awaited_login;
    bool was_secure;            /* some hop since its location was https */
    struct ncref_link link;     /* among the delayed, the parked or the finished */
    enum ncref_verdict verdict; /* NCREF_CONTINUE until it is finished */

    /* Each of these is written by the file of its name. */
    struct ncref_ticket ticket;
    struct ncref_inbox_entry inbox; /* under the io lock */
    struct ncref_retry retry;
    struct ncref_shortcut shortcut;
    struct {
        enum ncref_verdict verdict; /* of the current attempt; its loop sets it without the lock */
        bool avoids_idle_connections;
    } send;
};

static inline struct ncref_call *ncref_call_of(struct ncref_ticket *ticket)
{
    return ticket ? NCREF_CONTAINER_OF(ticket, struct ncref_call, ticket) : NULL;
}

/* Whether its attempt goes to the host that its location names, and not where that redirected. */
static inline bool ncref_call_is_at_first_host(const struct ncref_call *call)
{
    return call->host == call->first_host;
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

/* Whether the service's name for the error is in a list with commas. Case counts, since some of
 * these names make a chunk read as fill. */
static inline bool ncref_reply_has_code(const struct ncref_reply *reply, const char *codes)
{
    for (struct ncref_slice rest = ncref_slice_of(codes); rest.size > 0;) {
        struct ncref_slice code = ncref_slice_take(&rest, ',');
        if (code.size == strlen(reply->code) && memcmp(code.start, reply->code, code.size) == 0)
            return true;
    }
    return false;
}

/* Azure tells an anonymous client that a private container does not exist. */
static inline bool ncref_reply_is_denial(const struct ncref_reply *reply)
{
    return reply->status == 401 || reply->status == 403 ||
           ncref_reply_has_code(reply, "ResourceNotFound,PublicAccessNotPermitted");
}

/* Starts the first loop unless it runs. After that, calls go to the inbox. No lock is held. */
int ncref_network_start(struct ncref_error *err);

/* Records a failure and yields its verdict. */
#define NCREF_CALL_FAIL(call, verdict, ...) (ncref_error_set((call)->err, __VA_ARGS__), (verdict))

/* Adds to the call's error message. */
void ncref_call_explain(struct ncref_call *call, const char *format, ...) NCREF_PRINTF(2);

/* What the call is about, for the log. */
struct ncref_request_subject ncref_call_subject(const struct ncref_call *call);

/* Each sets the call's error, and returns one of the three verdicts of failure. */
enum ncref_verdict ncref_judge_transport(struct ncref_call *call,
                                         const struct ncref_attempt *attempt);
enum ncref_verdict ncref_judge_refusal(struct ncref_call *call, const struct ncref_reply *reply);

#endif

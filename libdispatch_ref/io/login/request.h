/* A provider's request to the service that issues credentials. The network thread sends it, so it
 * gets the retries, proxies and authorities of all others. */
#ifndef NCREF_IO_LOGIN_REQUEST_H
#define NCREF_IO_LOGIN_REQUEST_H

#include "io/login/credentials.h"
#include "io/login/sigv4.h"

enum ncref_issuer {
    NCREF_ISSUER_API,      /* gets only what the request holds */
    NCREF_ISSUER_METADATA, /* the same, on this machine's link: no proxy, and a few short tries */
    NCREF_ISSUER_WEB,      /* gets the user's logins and cookies, as a download from it would */
};

struct ncref_login_request {
    enum ncref_issuer issuer;
    const char *url;
    const char
        *path; /* if not null, `url` is an endpoint as users configure it, and this follows */
    const char *action;    /* for messages: "assume the role" */
    const char *advice;    /* for a refusal */
    const char *method;    /* null for GET */
    struct ncref_buf form; /* sending resets it */
    const char *header_name;
    const char *header_value;         /* null for no such header */
    struct ncref_sigv4_keys sts_keys; /* to sign with, if they have an id */
    const char *ca_bundle;            /* as in a call */
};

/* Blocks, and so is for a provider's thread. A message names only the URL's origin. The caller
 * resets `answer`, which a failure leaves empty. */
int ncref_login_request_send(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_buf *answer,
                             struct ncref_error *err);
/* The same where the answer is JSON. The second takes AWS keys from it. */
int ncref_login_request_json(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_item **answer,
                             struct ncref_error *err);
int ncref_login_request_keys(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_credentials *keys,
                             struct ncref_error *err);

/* Whether a secret may be sent there: it is https, or stays on this machine. */
bool ncref_url_is_private(const char *url);

#endif

/* A login keeps the credentials of one provider fresh. The provider may run a command or wait for a
 * server, so it runs on a thread of its own, and all calls that need it share that one run. */
#ifndef NCREF_IO_LOGIN_LOGIN_H
#define NCREF_IO_LOGIN_LOGIN_H

#include "io/http/calls/call.h"
#include "io/login/credentials.h"

struct ncref_provider {
    /* May block. The caller resets `credentials`, also after a failure. */
    int (*fetch)(const struct ncref_settings *settings, const char *name,
                 struct ncref_credentials *credentials, struct ncref_error *err);
    /* Its answers may be old. Any other's are new, so there a past expiry shows a wrong clock. */
    bool may_answer_from_cache;
};

/* The rest needs the network lock. */

struct ncref_login;

/* The provider gives `name` its meaning. Null without memory. Logins are never freed. */
struct ncref_login *ncref_login_for(const struct ncref_provider *provider, struct ncref_slice name);

enum ncref_login_need {
    NCREF_NEEDS_ADDRESS,     /* only an AWS profile's region and endpoint */
    NCREF_WANTS_CREDENTIALS, /* the call can go without them if the login never had any */
    NCREF_NEEDS_CREDENTIALS,
};

/* NCREF_PARKED if the call must wait for the login. Sets the call's error if that has failed. */
int ncref_login_prepare(struct ncref_login *login, const struct ncref_call *call,
                        enum ncref_login_need need);
/* The latest, until the next of these calls. Renews credentials that will soon expire. */
const struct ncref_credentials *ncref_login_credentials(struct ncref_login *login);
/* Why the last fetch failed, or null. */
const struct ncref_error *ncref_login_failure(const struct ncref_login *login);

/* Has it fetched again before its next use, unless that was done after `since_us`. */
void ncref_login_expire(struct ncref_login *login, uint64_t since_us);

#endif

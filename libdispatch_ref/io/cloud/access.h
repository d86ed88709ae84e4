/* Which credentials a call to a bucket carries, and what it tries after a denial. The same rules
 * hold for every cloud. Needs the network lock. */
#ifndef NCREF_IO_CLOUD_ACCESS_H
#define NCREF_IO_CLOUD_ACCESS_H

#include "io/login/login.h"

/* One bucket's, in call->service_state. The service keeps the first part up to date. */
struct ncref_access {
    bool is_configured;           /* the user has set credentials, */
    struct ncref_login *profile;  /* which come from here if they can be renewed */
    struct ncref_login *fallback; /* or null */
    bool may_hide_objects;        /* to an anonymous client, a private object may seem missing */

    enum ncref_auth accepted; /* what the bucket last took, and so what reads start with */
    bool may_be_private;      /* its last success was with credentials */
    unsigned generation;      /* of the environment */
};

/* The access of this name, with no more than its second part set. Null without memory. */
struct ncref_access *ncref_access_for(struct ncref_slice name);

/* Chooses the call's credentials. NCREF_PARKED if they need a login first. */
int ncref_access_prepare(struct ncref_access *access, struct ncref_call *call);
/* The credentials that go into the request that is being made. */
enum ncref_auth ncref_access_use(struct ncref_access *access, struct ncref_call *call);

enum ncref_denial {
    NCREF_NOT_DENIED,
    NCREF_DENIED,
    NCREF_DENIED_AS_UNKNOWN, /* the credentials are not valid, and may have been replaced since */
    NCREF_DENIED_AS_EXPIRED,
};

/* As a service's `reconsider`. */
bool ncref_access_reconsider(struct ncref_access *access, struct ncref_call *call,
                             const struct ncref_reply *reply, enum ncref_denial denial);
/* Why the fallback gave this call no credentials, or null. */
const char *ncref_access_failure(const struct ncref_access *access, const struct ncref_call *call);

#endif

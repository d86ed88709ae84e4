/* Whether this machine is a cloud's instance, whose metadata service may be asked for credentials.
 * Elsewhere its address leads nowhere, or to someone else's server. */
#ifndef NCREF_IO_LOGIN_INSTANCE_H
#define NCREF_IO_LOGIN_INSTANCE_H

#include "io/http/calls/call.h"

struct ncref_instance_kind {
    const char *off_variable;
    const char *address_variable;
    const char *usual_address;
    struct {
        const char *path; /* of a file in which the machine says what it is, or null */
        const char *start;
    } marks[2];
};

extern const struct ncref_instance_kind ncref_ec2_instance;
extern const struct ncref_instance_kind ncref_gce_instance;

/* The service's address, perhaps without a scheme, or null if it may not be asked. May block. */
const char *ncref_instance_address(const struct ncref_instance_kind *kind);

/* Whether the user named the call's bucket. One that only a set names is no reason to ask the
 * service. */
bool ncref_instance_may_serve(const struct ncref_call *call);
#define NCREF_TRY_INSTANCE_BUCKETS                                                                 \
    "this instance's own role is used only for buckets that you type or list in "                  \
    "NCREF_INSTANCE_BUCKETS"

#endif

/* Signature version 4, as S3, STS and GCS define it. libcurl's own differs between its versions. */
#ifndef NCREF_IO_LOGIN_SIGV4_H
#define NCREF_IO_LOGIN_SIGV4_H

#include "io/http/calls/call.h"

enum ncref_sigv4_service { NCREF_SIGN_FOR_S3, NCREF_SIGN_FOR_STS, NCREF_SIGN_FOR_GCS };

struct ncref_sigv4_keys {
    const char *id;
    const char *secret;
    const char *token; /* of an AWS session, or null */
    const char *region;
};

/* Signs the call's next attempt, once all other headers are there. Needs the network lock. */
void ncref_sigv4_sign(enum ncref_sigv4_service service, const struct ncref_sigv4_keys *keys,
                      const struct ncref_call *call, struct ncref_headers *headers);

#endif

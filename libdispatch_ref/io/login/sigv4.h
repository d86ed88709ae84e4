/* Signature version 4, as S3, STS and GCS define it. libcurl's own differs between its versions. */
#ifndef NCREF_IO_LOGIN_SIGV4_H
#define NCREF_IO_LOGIN_SIGV4_H

#include "io/http/calls/call.h"

struct ncref_sigv4_dialect {
    const char *name;          /* "AWS4" */
    const char *header_prefix; /* "x-amz-" */
    const char *date_header;
    const char *payload_header; /* null where the body must be signed too */
    const char *service;
    const char *terminator;
};

struct ncref_sigv4_keys {
    const char *id;
    const char *secret;
    const char *region;
};

/* Signs the call's next attempt, once all other headers are there. Needs the network lock. */
void ncref_sigv4_sign(const struct ncref_sigv4_dialect *dialect,
                      const struct ncref_sigv4_keys *keys, const struct ncref_call *call,
                      struct ncref_headers *headers);

#endif

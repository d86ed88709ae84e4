/* A call to a bucket's API, whose reply is small and kept whole. */
#ifndef NCREF_IO_HTTP_KINDS_EXCHANGE_H
#define NCREF_IO_HTTP_KINDS_EXCHANGE_H

#include "io/http/calls/call.h"

/* The caller zeroes it, fills the first part, keeps it alive until `done`, and resets `answer`. */
struct ncref_exchange {
    /* With the service, location and action, and if need be the method, query, body and is_probe.
     * PUT and POST need a body that is not null. */
    struct ncref_call call;
    const char *header_name; /* of one more header, or null */
    const char *header_value;
    const char *condition_name; /* of a header that makes the call conditional, or null */
    const char *condition_value;
    char checksum[32];        /* room for `header_value` */
    const char *root;         /* the answer's root element, such as "/ListBucketResult", or null */
    const char *content_type; /* of the body, or null for plain bytes */
    /* Called once, and must not block. That is on a network thread, unless none could start. */
    void (*done)(struct ncref_exchange *exchange);
    void *context;

    struct ncref_error error;
    struct ncref_reply reply; /* the last one, also after a refusal */
    struct ncref_buf answer;
};

void ncref_exchange_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange);

#endif

/* A call to a bucket's API, whose reply is small and kept whole. */
#ifndef NCREF_IO_HTTP_KINDS_EXCHANGE_H
#define NCREF_IO_HTTP_KINDS_EXCHANGE_H

#include "io/http/calls/call.h"

/* The caller zeroes it, fills the first part, keeps it alive until `done`, and resets `answer`. */
struct ncref_exchange {
    const char *location;
    const char *action; /* for messages: "list" */
    const char *method; /* null for GET */
    const char *query;  /* null, or escaped and sorted, with '=' after each name */
    const void *body;   /* not null for PUT and POST */
    size_t body_size;
    const char *header_name; /* of one more header, or null */
    const char *header_value;
    char checksum[32];        /* room for such a value */
    const char *root;         /* the answer's root element, such as "/ListBucketResult", or null */
    const char *content_type; /* of the body, or null for plain bytes */
    const struct ncref_service *service; /* null fails it, as for a URL that is not valid */
    bool is_probe;                       /* one attempt only */
    /* Called as a request's `done` is, but on a network thread. */
    void (*done)(struct ncref_exchange *exchange);
    void *context;

    struct ncref_error error;
    struct ncref_reply reply; /* the last one, also after a refusal */
    struct ncref_buf answer;

    struct ncref_call call;
    struct ncref_job job;
};

/* May be called again after `done`. */
void ncref_exchange_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange);

#endif

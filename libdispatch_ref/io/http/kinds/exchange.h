/* A call to a bucket's API, whose reply is small and kept whole. */
#ifndef NCREF_IO_HTTP_KINDS_EXCHANGE_H
#define NCREF_IO_HTTP_KINDS_EXCHANGE_H

#include "io/http/calls/call.h"

/* The caller zeroes it, fills the first part, keeps it alive until `done`, and then resets it. */
struct ncref_exchange {
    const char *location;
    const char *action; /* for messages: "list" */
    const char *method; /* null for GET */
    const char *query;  /* null, or escaped and sorted, with '=' after each name */
    const void *body;   /* not null for PUT and POST */
    size_t body_size;
    const char *header_name; /* of one more header, or null */
    const char *header_value;
    const char
        *root; /* the element that the answer must be, such as "/ListBucketResult", or null */
    const char *content_type;            /* of the body, or null for plain bytes */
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
/* Runs exchanges at once and helps the pool until all have ended. Uses their `done` and `context`.
 */
void ncref_exchanges_run(const struct ncref_settings *settings, struct ncref_exchange *exchanges,
                         size_t count);
/* The same for one, with its error as the result. */
int ncref_exchange_run(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                       struct ncref_error *err);
void ncref_exchange_reset(struct ncref_exchange *exchange);

#endif

#include "io/http/kinds/exchange.h"

#include "base/checked.h"
#include "io/countdown.h"
#include "io/http/calls/failure.h"
#include "io/http/calls/network.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdio.h>
#include <string.h>

#define MAX_ANSWER_BYTES (64 * NCREF_MIB)

static struct ncref_exchange *exchange_of(const struct ncref_call *call)
{
    return NCREF_CONTAINER_OF(call, struct ncref_exchange, call);
}

static void prepare(struct ncref_call *call, struct ncref_headers *headers)
{
    struct ncref_exchange *exchange = exchange_of(call);
    ncref_reply_clear(&exchange->reply);
    ncref_buf_reset(&exchange->answer);
    if (call->body)
        ncref_headers_add(headers, "content-type",
                          exchange->content_type ? exchange->content_type
                                                 : "application/octet-stream");
    if (exchange->header_name)
        ncref_headers_add(headers, exchange->header_name, exchange->header_value);
}

static enum ncref_verdict start(struct ncref_call *call, const struct ncref_reply *reply)
{
    if (reply->media != NCREF_MEDIA_HTML || exchange_of(call)->root || reply->length == 0 ||
        reply->status == 204)
        return NCREF_GO_ON;
    return NCREF_CALL_FAIL(call, NCREF_LASTING, NCREF_EDENIED,
                           "the server sent a web page, probably a login page; check the endpoint");
}

static enum ncref_verdict take(struct ncref_call *call, const uint8_t *bytes, size_t size)
{
    struct ncref_buf *answer = &exchange_of(call)->answer;
    ncref_buf_append(answer, bytes, size);
    if (answer->failed || answer->size > MAX_ANSWER_BYTES)
        return NCREF_CALL_FAIL(call, NCREF_LASTING, NCREF_EFETCH, "the reply is too large");
    return NCREF_GO_ON;
}

/* The root ends last, so this tells a whole answer from a cut one. */
static bool has_root(const struct ncref_exchange *exchange)
{
    char rest[256];
    return !exchange->root || ncref_xml_find(&exchange->answer, exchange->root, rest, sizeof rest);
}

static enum ncref_verdict end(struct ncref_call *call, struct ncref_reply *reply)
{
    struct ncref_exchange *exchange = exchange_of(call);
    /* S3 may send status 200 before it knows the result. */
    bool is_error = call->method && ncref_reply_add_error_body(reply, &exchange->answer);
    exchange->reply = *reply;
    if (is_error)
        return ncref_judge_refusal(call, reply);
    if (has_root(exchange))
        return NCREF_COMPLETE;
    return NCREF_CALL_FAIL(call, reply->media == NCREF_MEDIA_HTML ? NCREF_LASTING : NCREF_PASSING,
                           NCREF_EFETCH, "the reply is not a whole <%s>; check the endpoint",
                           exchange->root + 1);
}

static enum ncref_verdict refused(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct ncref_exchange *exchange = exchange_of(call);
    exchange->reply = *reply;
    exchange->reply.redirect = NULL;
    return NCREF_GO_ON;
}

static struct ncref_request_subject subject(const struct ncref_call *call)
{
    struct ncref_request_subject text;
    (void)snprintf(text.text, sizeof text.text, "%s (%.40s)",
                   ncref_location_shown(call->location).text, exchange_of(call)->action);
    return text;
}

static void finish(struct ncref_call *call, struct ncref_jobs *jobs)
{
    (void)jobs; /* a login must go on even if no thread waits in the pool */
    struct ncref_exchange *exchange = exchange_of(call);
    if (call->verdict == NCREF_COMPLETE)
        exchange->error.code = NC_NOERR;
    else
        ncref_error_prefix(&exchange->error, "%s: cannot %s",
                           ncref_location_shown(call->location).text, exchange->action);
    exchange->done(exchange);
}

static const struct ncref_call_kind exchange_kind = {
    .prepare = prepare,
    .start = start,
    .take = take,
    .end = end,
    .refused = refused,
    .subject = subject,
    .finish = finish,
};

static void finish_unsent(struct ncref_job *job)
{
    finish(&NCREF_CONTAINER_OF(job, struct ncref_exchange, job)->call, NULL);
}

void ncref_exchange_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange)
{
    ncref_reply_clear(&exchange->reply);
    exchange->call = (struct ncref_call){.kind = &exchange_kind,
                                         .location = exchange->location,
                                         .method = exchange->method,
                                         .query = exchange->query,
                                         .body = exchange->body,
                                         .body_size = exchange->body_size,
                                         .err = &exchange->error,
                                         .settings = settings,
                                         .service = exchange->service,
                                         .is_probe = exchange->is_probe,
                                         .ticket.priority = NCREF_DEMAND};
    if (ncref_network_start(&exchange->error) != NC_NOERR) {
        exchange->job.run = finish_unsent;
        ncref_pool_submit(&exchange->job, NCREF_DEMAND);
        return;
    }
    ncref_io_lock();
    ncref_inbox_submit_locked(&exchange->call);
    ncref_io_unlock();
}

static void count_down(struct ncref_exchange *exchange)
{
    ncref_count_down(exchange->context);
}

void ncref_exchanges_run(const struct ncref_settings *settings, struct ncref_exchange *exchanges,
                         size_t count)
{
    atomic_size_t remaining = count;
    for (size_t i = 0; i < count; i++) {
        exchanges[i].done = count_down;
        exchanges[i].context = &remaining;
        ncref_exchange_submit(settings, &exchanges[i]);
    }
    ncref_countdown_wait(&remaining);
    for (size_t i = 0; i < count; i++)
        exchanges[i].context = NULL;
}

int ncref_exchange_run(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                       struct ncref_error *err)
{
    ncref_exchanges_run(settings, exchange, 1);
    if (exchange->error.code != NC_NOERR)
        *err = exchange->error;
    return exchange->error.code;
}

void ncref_exchange_reset(struct ncref_exchange *exchange)
{
    ncref_buf_reset(&exchange->answer);
}

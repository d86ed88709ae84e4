#include "io/http/kinds/exchange.h"

#include "base/checked.h"
#include "io/location.h"
#include "io/xml.h"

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
    if (exchange->condition_name)
        ncref_headers_add(headers, exchange->condition_name, exchange->condition_value);
}

static enum ncref_verdict start(struct ncref_call *call, const struct ncref_reply *reply)
{
    if (reply->media != NCREF_MEDIA_HTML || exchange_of(call)->root || reply->length == 0 ||
        reply->status == 204)
        return NCREF_CONTINUE;
    return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EDENIED,
                           "the server sent a web page, probably a login page; check the endpoint");
}

static enum ncref_verdict take(struct ncref_call *call, const uint8_t *bytes, size_t size)
{
    struct ncref_buf *answer = &exchange_of(call)->answer;
    ncref_buf_append(answer, bytes, size);
    if (answer->failed || answer->size > MAX_ANSWER_BYTES)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH, "the reply is too large");
    return NCREF_CONTINUE;
}

static enum ncref_verdict end(struct ncref_call *call, struct ncref_reply *reply)
{
    struct ncref_exchange *exchange = exchange_of(call);
    /* S3 may send status 200 before it knows the result. */
    bool is_error = call->method && ncref_reply_add_error_body(reply, &exchange->answer);
    exchange->reply = *reply;
    if (is_error)
        return ncref_judge_refusal(call, reply);
    char rest[256]; /* the root ends last, so finding it tells a whole answer from a cut one */
    if (!exchange->root || ncref_xml_find(&exchange->answer, exchange->root, rest, sizeof rest))
        return NCREF_COMPLETE;
    return NCREF_CALL_FAIL(
        call, reply->media == NCREF_MEDIA_HTML ? NCREF_PERMANENT : NCREF_TRANSIENT, NCREF_EFETCH,
        "the reply is not a whole <%s>; check the endpoint", exchange->root + 1);
}

static enum ncref_verdict refused(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct ncref_exchange *exchange = exchange_of(call);
    exchange->reply = *reply;
    exchange->reply.redirect = exchange->reply.body = NULL;
    return NCREF_CONTINUE;
}

static void finish(struct ncref_call *call, struct ncref_jobs *jobs)
{
    (void)jobs; /* a login must go on even if no thread waits in the pool */
    struct ncref_exchange *exchange = exchange_of(call);
    if (call->verdict == NCREF_COMPLETE)
        exchange->error.code = NC_NOERR;
    else
        ncref_error_prefix(&exchange->error, "%s: cannot %s",
                           ncref_location_shown(call->location).text, call->action);
    exchange->done(exchange);
}

static const struct ncref_call_kind exchange_kind = {
    .prepare = prepare,
    .start = start,
    .take = take,
    .end = end,
    .refused = refused,
    .finish = finish,
};

void ncref_exchange_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange)
{
    ncref_reply_clear(&exchange->reply);
    exchange->call.kind = &exchange_kind;
    exchange->call.err = &exchange->error;
    exchange->call.settings = settings;
    exchange->call.ticket.priority = NCREF_DEMAND;
    if (ncref_network_start(&exchange->error) == NC_NOERR)
        ncref_inbox_submit(&exchange->call);
    else
        finish(&exchange->call, NULL);
}

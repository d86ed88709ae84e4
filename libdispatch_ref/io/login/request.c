#include "io/login/request.h"

#include "base/checked.h"
#include "io/http/kinds/exchange.h"
#include "io/http/web/web.h"
#include "io/location.h"
#include "io/login/endpoint.h"

#include <arpa/inet.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define METADATA_TRIES 3
#define METADATA_PAUSE_US 200000

struct sending {
    struct ncref_exchange exchange;
    const struct ncref_login_request *request;
    struct ncref_url url;
    sem_t done;
};

static const struct sending *sending_of(const struct ncref_call *call)
{
    return NCREF_CONTAINER_OF(call, struct sending, exchange.call);
}

static int address(struct ncref_call *call, struct ncref_buf *out)
{
    ncref_url_for_wire(&sending_of(call)->url, out);
    call->ca_bundle = sending_of(call)->request->ca_bundle;
    return NC_NOERR;
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    const struct ncref_login_request *request = sending_of(call)->request;
    if (call->host != call->first_host)
        return;
    if (request->header_value)
        ncref_headers_add(headers, request->header_name, request->header_value);
    if (request->sts_keys.id)
        ncref_sigv4_sign(NCREF_SIGN_FOR_STS, &request->sts_keys, call, headers);
}

static const char *advice(const struct ncref_call *call)
{
    return sending_of(call)->request->advice;
}

static void wake_sender(struct ncref_exchange *exchange)
{
    sem_post(&NCREF_CONTAINER_OF(exchange, struct sending, exchange)->done);
}

/* It does not help the pool while it waits, since a job there may itself wait for this login. */
static void send_and_wait(const struct ncref_settings *settings, struct sending *sending,
                          const struct ncref_exchange *exchange)
{
    ncref_buf_reset(&sending->exchange.answer);
    sending->exchange = *exchange;
    sem_init(&sending->done, 0, 0);
    ncref_exchange_submit(settings, &sending->exchange);
    while (sem_wait(&sending->done) != 0)
        continue; /* it was interrupted */
    sem_destroy(&sending->done);
}

/* EC2's answer to a PUT never reaches some containers, so that is not waited for again. */
static bool is_worth_repeating(const struct ncref_exchange *exchange)
{
    int status = exchange->reply.status;
    return exchange->error.code != NC_NOERR &&
           (status == 429 || status >= 500 || (status == 0 && !exchange->call.method));
}

static int send_to(const struct ncref_settings *settings, const struct ncref_login_request *request,
                   const char *url, struct ncref_buf *answer, struct ncref_error *err)
{
    struct sending sending = {.request = request, .url = ncref_url_split(url)};
    if (!ncref_url_is_web(&sending.url) || !ncref_url_has_valid_host(&sending.url))
        return NCREF_FAIL(err, NCREF_EDENIED, "cannot %s: %s is not an http or https URL",
                          request->action, ncref_location_shown(url).text);
    struct ncref_url_origin origin = ncref_url_origin(&sending.url);
    bool is_web = request->issuer == NCREF_ISSUER_WEB;
    bool is_metadata = request->issuer == NCREF_ISSUER_METADATA;
    struct ncref_service service = {
        .address = address, .authorize = authorize, .advice = advice, .is_metadata = is_metadata};
    struct ncref_exchange unsent = {
        .call.location =
            is_web ? url : origin.text, /* it is logged, and a container's path is secret */
        .call.action = request->action,
        .call.method = request->method,
        .call.query = "", /* so that no other request reuses where this one is redirected */
        .call.body = request->method ? ncref_slice_of(request->form.data).start : NULL,
        .call.body_size = request->form.size,
        .content_type = "application/x-www-form-urlencoded",
        .call.service = is_web ? &ncref_web_service : &service,
        .call.is_probe = is_metadata,
        .done = wake_sender};
    send_and_wait(settings, &sending, &unsent);
    struct ncref_exchange *exchange = &sending.exchange;
    for (int tries = 1; is_metadata && tries < METADATA_TRIES && is_worth_repeating(exchange);
         tries++) {
        usleep(METADATA_PAUSE_US);
        send_and_wait(settings, &sending, &unsent);
    }
    if (exchange->error.code == NC_NOERR) {
        *answer = exchange->answer;
        return NC_NOERR;
    }
    ncref_buf_reset(&exchange->answer);
    bool lacks_advice = exchange->error.code != NCREF_EDENIED && request->advice &&
                        exchange->reply.status / 100 == 4;
    return NCREF_FAIL(err, NCREF_EDENIED, "%s%s%s", exchange->error.text, lacks_advice ? "; " : "",
                      lacks_advice ? request->advice : "");
}

int ncref_login_request_send(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_buf *answer,
                             struct ncref_error *err)
{
    const char *scheme = request->issuer == NCREF_ISSUER_METADATA ? "http://" : "https://";
    struct ncref_buf url = {0};
    int status = request->path
                     ? ncref_cloud_append_endpoint(ncref_slice_of(request->url), scheme, &url, err)
                     : NC_NOERR;
    ncref_buf_puts(&url, request->path ? request->path : request->url);
    *answer = (struct ncref_buf){0};
    if (status == NC_NOERR)
        status = url.failed || request->form.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : send_to(settings, request, url.data, answer, err);
    ncref_buf_reset(&url);
    ncref_buf_reset(&request->form);
    return status;
}

int ncref_login_request_json(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_item **answer,
                             struct ncref_error *err)
{
    struct ncref_buf text;
    NCREF_TRY(ncref_login_request_send(settings, request, &text, err));
    *answer = ncref_parse_secret_json(&text);
    ncref_buf_reset(&text);
    return *answer ? NC_NOERR : NCREF_FAIL(err, NCREF_EDENIED, "the answer is not JSON");
}

int ncref_login_request_keys(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_credentials *keys,
                             struct ncref_error *err)
{
    struct ncref_item *answer;
    NCREF_TRY(ncref_login_request_json(settings, request, &answer, err));
    int status = ncref_credentials_set_from_json(keys, answer, err);
    ncref_json_free(answer);
    return status;
}

bool ncref_url_is_private(const char *url)
{
    struct ncref_url parts = ncref_url_split(url);
    struct ncref_slice name = ncref_url_host_name(&parts);
    char text[INET_ADDRSTRLEN + 1];
    uint8_t ipv4[4];
    (void)snprintf(text, sizeof text, "%.*s", NCREF_SLICE_ARGS(name));
    return parts.scheme == NCREF_SCHEME_HTTPS || ncref_slice_is_among(name, "localhost,[::1]") ||
           (inet_pton(AF_INET, text, ipv4) == 1 && ipv4[0] == 127);
}

#include "io/login/request.h"

#include "base/checked.h"
#include "io/http/calls/service.h"
#include "io/http/kinds/exchange.h"
#include "io/http/web/web.h"
#include "io/location.h"

#include <arpa/inet.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define METADATA_TRIES 3
#define METADATA_PAUSE_US 200000

static const struct ncref_sigv4_dialect sts_dialect = {
    .name = "AWS4",
    .header_prefix = "x-amz-",
    .date_header = "x-amz-date",
    .service = "sts",
    .terminator = "aws4_request",
};

struct sending {
    struct ncref_exchange exchange;
    const struct ncref_login_request *request;
    sem_t done;
};

static const struct ncref_login_request *request_of(const struct ncref_call *call)
{
    return NCREF_CONTAINER_OF(call, struct sending, exchange.call)->request;
}

static enum ncref_addressing address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(request_of(call)->url);
    ncref_url_for_wire(&url, out);
    call->ca_bundle = request_of(call)->ca_bundle;
    return NCREF_ADDRESS_READY;
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    const struct ncref_login_request *request = request_of(call);
    if (call->host != call->first_host)
        return;
    if (request->header_value)
        ncref_headers_add(headers, request->header_name, request->header_value);
    if (request->sts_keys)
        ncref_sigv4_sign(&sts_dialect, request->sts_keys, call, headers);
}

static const char *advice(const struct ncref_call *call)
{
    return request_of(call)->advice;
}

static const struct ncref_service api_service = {
    .address = address,
    .authorize = authorize,
    .advice = advice,
};

static const struct ncref_service metadata_service = {
    .address = address,
    .authorize = authorize,
    .advice = advice,
    .is_metadata = true,
};

void ncref_login_request_add_field(struct ncref_login_request *request, const char *name,
                                   const char *value)
{
    if (!value)
        return;
    ncref_buf_printf(&request->form, "%s%s=", request->form.size > 0 ? "&" : "", name);
    ncref_url_escape(ncref_slice_of(value), NCREF_ESCAPE_VALUE, &request->form);
}

static void wake_sender(struct ncref_exchange *exchange)
{
    sem_post(&NCREF_CONTAINER_OF(exchange, struct sending, exchange)->done);
}

/* It does not help the pool while it waits, since a job there may itself wait for this login. */
static int send_once(const struct ncref_settings *settings, struct ncref_login_request *request,
                     const char *origin, struct ncref_error *err)
{
    struct sending sending = {.request = request};
    struct ncref_exchange *exchange = &sending.exchange;
    *exchange = (struct ncref_exchange){
        .location = origin, /* which is logged, and a container's path is a secret */
        .action = request->action,
        .method = request->method,
        .query = "", /* so that no other request reuses where this one is redirected */
        .service = &api_service,
        .done = wake_sender};
    if (request->method) {
        exchange->body = request->form.data ? request->form.data : "";
        exchange->body_size = request->form.size;
        exchange->content_type = "application/x-www-form-urlencoded";
    }
    if (request->issuer == NCREF_ISSUER_METADATA) {
        exchange->service = &metadata_service;
        exchange->is_probe = true;
    } else if (request->issuer == NCREF_ISSUER_WEB) {
        exchange->service = &ncref_web_service;
        exchange->location = request->url;
    }
    sem_init(&sending.done, 0, 0);
    ncref_exchange_submit(settings, exchange);
    while (sem_wait(&sending.done) != 0)
        continue; /* it was interrupted */
    sem_destroy(&sending.done);

    ncref_buf_reset(&request->answer);
    request->answer = exchange->answer;
    request->status = exchange->reply.status;
    if (exchange->error.code == NC_NOERR)
        return NC_NOERR;
    bool lacks_advice =
        exchange->error.code != NCREF_EDENIED && request->advice && request->status / 100 == 4;
    return NCREF_FAIL(err, NCREF_EDENIED, "%s%s%s", exchange->error.text, lacks_advice ? "; " : "",
                      lacks_advice ? request->advice : "");
}

/* EC2's answer to a PUT never reaches some containers, so that is not waited for again. */
static bool is_worth_repeating(const struct ncref_login_request *request)
{
    return request->issuer == NCREF_ISSUER_METADATA &&
           (request->status == 429 || request->status >= 500 ||
            (request->status == 0 && !request->method));
}

int ncref_login_request_send(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_error *err)
{
    if (!request->url || request->form.failed)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_url url = ncref_url_split(request->url);
    struct ncref_url_origin origin = ncref_url_origin(&url);
    if (!ncref_url_is_web(&url) || !ncref_url_has_valid_host(&url))
        return NCREF_FAIL(err, NCREF_EDENIED, "cannot %s: %s is not an http or https URL",
                          request->action, ncref_location_shown(request->url).text);
    int status = send_once(settings, request, origin.text, err);
    for (int tries = 1; status != NC_NOERR && tries < METADATA_TRIES && is_worth_repeating(request);
         tries++) {
        usleep(METADATA_PAUSE_US);
        status = send_once(settings, request, origin.text, err);
    }
    return status;
}

void ncref_login_request_reset(struct ncref_login_request *request)
{
    ncref_buf_reset(&request->form);
    ncref_buf_reset(&request->answer);
}

int ncref_login_request_json(const struct ncref_settings *settings,
                             struct ncref_login_request *request, struct ncref_item **answer,
                             struct ncref_error *err)
{
    int status = ncref_login_request_send(settings, request, err);
    *answer = status == NC_NOERR ? ncref_parse_secret_json(&request->answer) : NULL;
    ncref_login_request_reset(request);
    if (status == NC_NOERR && !*answer)
        return NCREF_FAIL(err, NCREF_EDENIED, "the answer is not JSON");
    return status;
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
    return parts.scheme == NCREF_SCHEME_HTTPS || ncref_slice_is(name, "localhost") ||
           ncref_slice_is(name, "[::1]") || (inet_pton(AF_INET, text, ipv4) == 1 && ipv4[0] == 127);
}

#include "io/http/calls/send.h"

#include "base/log.h"
#include "base/stats.h"
#include "base/thread.h"
#include "io/http/calls/route.h"
#include "io/http/wire/loop.h"

#include <inttypes.h>

static bool on_connecting(const struct ncref_attempt *attempt, union ncref_address *address)
{
    struct ncref_http_host *host = ((struct ncref_call *)attempt->request.owner)->host;
    bool goes_on = true;
    ncref_network_lock();
    if (!host->origin.may_use_proxy) {
        /* libcurl tries both families at once, but goes on within one only after a failure. */
        if (!attempt->is_connected && attempt->peer.any.sa_family == address->any.sa_family)
            (void)ncref_address_avoid(&host->addresses, &attempt->peer, NCREF_ADDRESS_SILENT);
        /* Back ends that disagree on a file's version are better not mixed. */
        goes_on = ncref_addresses_choose(&host->addresses, address, !host->habits.has_copies);
    }
    ncref_network_unlock();
    return goes_on;
}

static void on_opened(const struct ncref_attempt *attempt)
{
    struct ncref_call *call = attempt->request.owner;
    ncref_network_lock();
    ncref_pace_note_socket(&call->ticket);
    ncref_network_unlock();
}

static void on_connected(const struct ncref_attempt *attempt)
{
    struct ncref_call *call = attempt->request.owner;
    ncref_network_lock();
    ncref_pace_note_connected(&call->ticket);
    ncref_network_unlock();
}

static bool on_replied(struct ncref_attempt *attempt)
{
    struct ncref_call *call = attempt->request.owner;
    struct ncref_reply *reply = &attempt->reply;
    if (call->is_warm_up)
        return true;
    ncref_network_lock();
    ncref_pace_note_reply(&call->ticket);
    if (reply->status < 400)
        ncref_retry_heed_quota(call, &reply->quota);
    /* The setting is for reads. A conditional write still needs the ETag. */
    if (call->request &&
        (call->host->settings.ignores_etags || call->first_host->settings.ignores_etags)) {
        reply->identity.etag[0] = '\0';
        reply->identity.modified_ns = 0;
        reply->identity.placed_ns = 0;
    }
    if (ncref_reply_is_success(reply)) {
        call->send.verdict = call->kind->start(call, reply);
        /* No login page comes as a range, so the call's followers need not wait for the body. */
        if (call->send.verdict == NCREF_CONTINUE && reply->has_range) {
            ncref_shortcut_remember(call);
            ncref_route_followers(call, false);
        }
    }
    ncref_network_unlock();
    return call->send.verdict == NCREF_CONTINUE;
}

/* Runs without the lock. No other thread touches what a reply's body goes into. */
static bool on_received(const struct ncref_attempt *attempt, const uint8_t *bytes, size_t size)
{
    struct ncref_call *call = attempt->request.owner;
    if (call->is_warm_up) /* a connection is not worth a long body */
        return attempt->received <= 64 * NCREF_KIB;
    ncref_pace_note_bytes(&call->ticket, size);
    if (call->send.verdict == NCREF_CONTINUE && size > 0 && ncref_reply_is_success(&attempt->reply))
        call->send.verdict = call->kind->take(call, bytes, size);
    return call->send.verdict == NCREF_CONTINUE;
}

static bool is_stalled(const struct ncref_attempt *attempt, uint64_t silent_us)
{
    struct ncref_call *call = attempt->request.owner;
    if (!ncref_retry_is_stalled(call, attempt, silent_us))
        return false;
    /* A firewall that has dropped one idle connection has probably dropped them all. */
    call->send.avoids_idle_connections = attempt->is_connected && !attempt->has_opened;
    call->send.verdict = NCREF_CALL_FAIL(
        call, attempt->has_headers ? NCREF_TRANSIENT : NCREF_THROTTLED, NCREF_EFETCH,
        "%s for %" PRIu64 " s",
        attempt->is_connected ? "the server sent nothing" : "no connection was made",
        silent_us / 1000000);
    return true;
}

/* A write error means that ncref itself has cut the reply short. */
static bool has_broken(const struct ncref_attempt *attempt)
{
    return attempt->result != CURLE_OK && attempt->result != CURLE_WRITE_ERROR;
}

/* NCREF_CONTINUE for a refusal. */
static enum ncref_verdict judge(struct ncref_call *call, struct ncref_attempt *attempt)
{
    if (call->send.verdict != NCREF_CONTINUE)
        return call->send.verdict;
    if (attempt->has_headers && !ncref_reply_is_success(&attempt->reply)) {
        bool lost_redirect = attempt->reply.status / 100 == 3 && has_broken(attempt);
        if (!lost_redirect)
            return NCREF_CONTINUE;
    }
    if (attempt->result != CURLE_OK || !attempt->has_headers)
        return ncref_judge_transport(call, attempt);
    return call->kind->end(call, &attempt->reply);
}

static void on_ended(struct ncref_attempt *attempt)
{
    struct ncref_call *call = attempt->request.owner;
    if (ncref_log_enabled(NCREF_LOG_DEBUG))
        ncref_log(NCREF_LOG_DEBUG, "%s %s: status %d from %s, %" PRIu64 " bytes, %" PRIu64 " ms",
                  call->method ? call->method : "GET", ncref_call_subject(call).text,
                  attempt->reply.status, call->host->origin.name, attempt->received,
                  (ncref_now_us() - attempt->started_us) / 1000);
    /* Read-ahead that has made way is no failure. */
    bool made_way = ncref_attempt_was_broken_off(attempt) && call->send.verdict == NCREF_CONTINUE;
    ncref_pace_note_end(&call->ticket, !made_way && has_broken(attempt));
    if (ncref_reply_is_success(&attempt->reply))
        ncref_stats_add(NCREF_COUNT_BYTES_FETCHED, attempt->received);

    if (call->is_cancelled || (call->is_warm_up && attempt->is_connected)) {
        ncref_route_finish(call, NCREF_CANCELLED);
        return;
    }
    enum ncref_verdict verdict = made_way ? NCREF_CONTINUE : judge(call, attempt);
    if (made_way || (!attempt->has_headers &&
                     ncref_retry_at_other_address(call, attempt, verdict == NCREF_PERMANENT)))
        ncref_queue_add(call->host, &call->ticket, true);
    else if (call->is_warm_up)
        ncref_route_finish(call, NCREF_CANCELLED);
    else
        ncref_call_conclude(call, verdict, &attempt->reply);
}

static const struct ncref_attempt_events events = {
    .connecting = on_connecting,
    .opened = on_opened,
    .connected = on_connected,
    .replied = on_replied,
    .received = on_received,
    .is_stalled = is_stalled,
    .ended = on_ended,
};

void ncref_call_send(struct ncref_call *call, uint64_t now_us)
{
    struct ncref_attempt_request request = {
        .events = &events,
        .owner = call,
        .origin = &call->host->origin,
        .url = call->url,
        .method = call->method,
        .body = call->body,
        .body_size = call->body_size,
        .ca_bundle = call->ca_bundle,
        .is_for_metadata = call->service->is_metadata && ncref_call_is_at_first_host(call),
        .needs_new_connection = call->send.avoids_idle_connections,
        .offers_http2 = call->ticket.offers_http2};
    struct ncref_attempt *attempt = ncref_attempt_new(&request, now_us);
    if (attempt) {
        call->kind->prepare(call, ncref_attempt_headers(attempt));
        call->service->authorize(call, ncref_attempt_headers(attempt));
    }
    int status = attempt ? ncref_attempt_seal(attempt, call->err) : NCREF_FAIL_MEMORY(call->err);
    if (status != NC_NOERR) {
        if (attempt)
            ncref_attempt_free(attempt);
        ncref_route_finish(call, NCREF_PERMANENT);
        return;
    }
    call->send.verdict = NCREF_CONTINUE;
    call->send.avoids_idle_connections = false;
    ncref_loops_send(attempt);
    ncref_pace_note_start(&call->ticket, attempt);
    ncref_retry_note_start(call, now_us);
    ncref_stats_add(NCREF_COUNT_REQUESTS, 1);
}

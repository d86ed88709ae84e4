#include "io/http/wire/attempt.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/stats.h"
#include "base/thread.h"
#include "io/http/wire/cookies.h"
#include "io/http/calls/failure.h"
#include "io/http/calls/network.h"
#include "io/http/wire/options.h"
#include "io/http/hosts/pace.h"
#include "io/http/calls/retry.h"
#include "io/http/calls/service.h"
#include "io/http/calls/shortcut.h"
#include "io/http/wire/sockets.h"
#include "io/user.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ERROR_BODY_BYTES (64 * NCREF_KIB)
#define SMALL_BODY_BYTES (64 * NCREF_KIB)
#define QUIET_US 500000U
#define METADATA_TIMEOUT_S 3L

struct ncref_attempt {
    struct ncref_link link; /* among its loop's, or the idle */
    struct ncref_loop *loop;
    CURL *easy;
    const struct ncref_http_host *configured_host; /* whose options `easy` has, */
    unsigned configured_generation;                /* and from which environment */
    const char *configured_bundle;
    bool sends_body;
    struct ncref_headers headers;
    struct curl_slist header_list[NCREF_MAX_HEADERS];
    struct ncref_buf error_body;
    char error_detail[CURL_ERROR_SIZE];

    struct ncref_call *call;
    struct ncref_reply reply;
    enum ncref_verdict verdict; /* what a callback decided */
    enum ncref_break break_reason;
    bool is_sent; /* libcurl has it */
    struct ncref_address_choice address;
    int opened_fd;
    bool has_opened; /* a connection, instead of reusing one */
    bool is_connected;
    bool has_headers;
    uint64_t started_us;
    uint64_t handshake_us; /* of processor time */
    uint64_t connected_us;
    uint64_t bytes_before; /* on their way from the host, at that time */
    uint64_t received;
    uint64_t moved;    /* a count that grows with any traffic, */
    uint64_t packets;  /* the kernel's such count, or 0, */
    uint64_t moved_us; /* and when it was last seen to */
};

/* The handles of one process. A child keeps its parent's, untouched: cleaning them up would write
 * into the parent's TLS sessions. */
static struct handles {
    CURLSH *share;
    struct ncref_link idle;
    size_t active_count;
    struct handles *inherited;
} * handles;

static void lock_share(CURL *easy, curl_lock_data data, curl_lock_access access, void *unused)
{
    (void)easy, (void)data, (void)access, (void)unused;
    ncref_network_lock();
}

static void unlock_share(CURL *easy, curl_lock_data data, void *unused)
{
    (void)easy, (void)data, (void)unused;
    ncref_network_unlock();
}

bool ncref_attempts_init(void)
{
    struct handles *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return false;
    *fresh = (struct handles){.share = ncref_curl.share_init(), .inherited = handles};
    ncref_list_init(&fresh->idle);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_LOCKFUNC, lock_share);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_UNLOCKFUNC, unlock_share);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    handles = fresh;
    return true;
}

size_t ncref_attempts_active(void)
{
    return handles->active_count;
}

void ncref_attempts_meter(struct ncref_loop *loop, struct ncref_attempt *attempt)
{
    if (attempt && attempt->is_connected)
        attempt = NULL;
    if (attempt == loop->metered)
        return;
    uint64_t now_us = ncref_thread_time_us();
    if (loop->metered)
        loop->metered->handshake_us += now_us - loop->metered_since_us;
    loop->metered = attempt;
    loop->metered_since_us = now_us;
}

static curl_socket_t open_socket(struct ncref_attempt *attempt, struct curl_sockaddr *address)
{
    struct ncref_call *call = attempt->call;
    struct ncref_loop *loop = attempt->loop;
    attempt->has_opened = true;
    /* Back ends that disagree on a file's version are better not mixed. */
    if (!call->host->has_copies && !call->host->may_use_proxy)
        ncref_address_choose(&call->host->addresses, &attempt->address, address);
    if (!ncref_is_metadata_address(&address->addr) || ncref_call_asks_for_metadata(call))
        return ncref_socket_open(&loop->sockets, address,
                                 &call->host->traffic.loops[loop->number].connections);
    attempt->verdict = NCREF_CALL_FAIL(call, NCREF_LASTING, NCREF_EBARRED,
                                       "ncref does not contact a cloud's metadata service");
    return CURL_SOCKET_BAD;
}

static curl_socket_t on_open_socket(void *argument, curlsocktype purpose,
                                    struct curl_sockaddr *address)
{
    struct ncref_attempt *attempt = argument;
    (void)purpose;
    ncref_attempts_meter(attempt->loop, attempt);
    ncref_network_lock();
    attempt->opened_fd = open_socket(attempt, address);
    if (attempt->opened_fd != CURL_SOCKET_BAD)
        ncref_pace_note_socket(attempt->call->host, attempt->opened_fd);
    ncref_network_unlock();
    return attempt->opened_fd;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the signature */
static int on_connected(void *argument, char *peer, char *local, int peer_port, int local_port)
{
    struct ncref_attempt *attempt = argument;
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    ncref_attempts_meter(attempt->loop, NULL);
    attempt->is_connected = true;
    attempt->connected_us = ncref_now_us();
    ncref_network_lock();
    struct ncref_http_host *host = attempt->call->host;
    host->was_reached = true;
    ncref_traffic_note_connected(&host->traffic, attempt->call);
    attempt->bytes_before = ncref_traffic_due_bytes(&host->traffic);
    attempt->bytes_before -= ncref_min(attempt->bytes_before, attempt->call->due_bytes);
    if (attempt->has_opened)
        ncref_path_note_connection(&host->path,
                                   ncref_socket_traffic(attempt->opened_fd).round_trip_us,
                                   attempt->handshake_us);
    ncref_network_unlock();
    return CURL_PREREQFUNC_OK;
}

static void on_headers_end(struct ncref_attempt *attempt)
{
    struct ncref_call *call = attempt->call;
    attempt->has_headers = true;
    call->host->is_past_first_handshake = true;
    ncref_traffic_note_reply(&call->host->traffic, call, attempt->reply.length);
    /* An upload's reply also waits for its body. */
    if (call->body_size <= SMALL_BODY_BYTES)
        ncref_path_note_reply(&call->host->path, ncref_now_us() - attempt->connected_us,
                              attempt->bytes_before);
    if (attempt->reply.status < 400) {
        ncref_retry_heed_quota(call, &attempt->reply.quota);
        uint64_t slowest_us = call->host->slowest_reply_us;
        call->host->slowest_reply_us =
            ncref_max(ncref_now_us() - attempt->started_us, slowest_us - slowest_us / 64);
    }
    if (!call->method &&
        (call->host->settings.ignores_etags || call->first_host->settings.ignores_etags)) {
        attempt->reply.identity.etag[0] = '\0';
        attempt->reply.identity.modified_ns = 0;
        attempt->reply.identity.placed_ns = 0;
    }
    if (ncref_reply_is_success(&attempt->reply)) {
        attempt->verdict = call->kind->start(call, &attempt->reply);
        /* No login page comes as a range, so the call's followers need not wait for the body. */
        if (attempt->verdict == NCREF_GO_ON && attempt->reply.has_range)
            ncref_shortcut_remember(call);
    } else if (ncref_reply_is_throttling(&attempt->reply)) {
        /* An idle connection would still count against the server's limit. */
        ncref_curl.easy_setopt(attempt->easy, CURLOPT_FORBID_REUSE, 1L);
        attempt->configured_host = NULL;
    }
}

static size_t on_header(char *text, size_t one, size_t size, void *argument)
{
    struct ncref_attempt *attempt = argument;
    (void)one;
    if (attempt->has_headers) /* a trailer */
        return size;
    if (size > 0 && (text[0] == ' ' || text[0] == '\t')) /* folded; libcurl joins it from 8.18 on */
        return size;
    struct ncref_slice line = ncref_slice_trimmed((struct ncref_slice){text, size});
    if (line.size > 0) {
        ncref_reply_add_line(&attempt->reply, line);
    } else if (attempt->reply.status >= 200) {
        ncref_network_lock();
        on_headers_end(attempt);
        ncref_network_unlock();
    }
    return attempt->verdict == NCREF_GO_ON ? size : CURL_WRITEFUNC_ERROR;
}

/* Runs without the lock. No other thread touches what a reply's body goes into. */
static size_t on_body(char *bytes, size_t one, size_t size, void *argument)
{
    struct ncref_attempt *attempt = argument;
    (void)one;
    if (!attempt->has_headers || attempt->verdict != NCREF_GO_ON)
        return CURL_WRITEFUNC_ERROR;
    attempt->received += size;
    ncref_traffic_note_bytes(attempt->call, size);
    atomic_fetch_add_explicit(&attempt->call->host->path.received, size, memory_order_relaxed);
    if (!ncref_reply_is_success(&attempt->reply)) {
        ncref_buf_append(&attempt->error_body, bytes, size);
        return attempt->received <= MAX_ERROR_BODY_BYTES ? size : CURL_WRITEFUNC_ERROR;
    }
    if (size > 0)
        attempt->verdict = attempt->call->kind->take(attempt->call, (const uint8_t *)bytes, size);
    return attempt->verdict == NCREF_GO_ON ? size : CURL_WRITEFUNC_ERROR;
}

static struct ncref_attempt *acquire(void)
{
    if (!ncref_list_is_empty(&handles->idle)) {
        struct ncref_link *link = handles->idle.prev;
        ncref_list_remove(link);
        return NCREF_CONTAINER_OF(link, struct ncref_attempt, link);
    }
    struct ncref_attempt *attempt = calloc(1, sizeof *attempt);
    CURL *easy = attempt ? ncref_curl.easy_init() : NULL;
    if (!easy) {
        free(attempt);
        return NULL;
    }
    attempt->easy = easy;
    if (handles->active_count == 0) /* it is the first */
        ncref_cookies_load(easy, handles->share);
    return attempt;
}

static void configure(struct ncref_attempt *attempt, const struct ncref_call *call)
{
    CURL *easy = attempt->easy;
    struct ncref_http_host *host = call->host;
    unsigned generation = ncref_env_generation();
    if (attempt->configured_host == host && attempt->configured_generation == generation &&
        attempt->configured_bundle == call->ca_bundle)
        return;
    attempt->configured_host = host;
    attempt->configured_generation = generation;
    attempt->configured_bundle = call->ca_bundle;
    attempt->sends_body = false;
    ncref_curl.easy_setopt(easy, CURLOPT_COOKIEFILE, NULL); /* 7.88's reset would leak the list */
    ncref_curl.easy_reset(easy);
    ncref_curl.easy_setopt(easy, CURLOPT_SHARE, handles->share);
    ncref_options_apply(easy, host, call->ca_bundle);
    ncref_curl.easy_setopt(easy, CURLOPT_PRIVATE, attempt);
    ncref_curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, attempt->error_detail);
    ncref_curl.easy_setopt(easy, CURLOPT_HTTPHEADER, attempt->header_list);
    ncref_curl.easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
    ncref_curl.easy_setopt(easy, CURLOPT_OPENSOCKETDATA, attempt);
    ncref_curl.easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, ncref_socket_close);
    ncref_curl.easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    ncref_curl.easy_setopt(easy, CURLOPT_PREREQDATA, attempt);
    ncref_curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    ncref_curl.easy_setopt(easy, CURLOPT_HEADERDATA, attempt);
    ncref_curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    ncref_curl.easy_setopt(easy, CURLOPT_WRITEDATA, attempt);
}

static void set_method(struct ncref_attempt *attempt, const struct ncref_call *call)
{
    if (!call->method && !attempt->sends_body)
        return;
    attempt->sends_body = call->method != NULL;
    ncref_curl.easy_setopt(attempt->easy, CURLOPT_CUSTOMREQUEST, call->method);
    bool is_head = ncref_call_is_head(call);
    ncref_curl.easy_setopt(attempt->easy, CURLOPT_NOBODY, (long)is_head);
    if (call->body) {
        ncref_curl.easy_setopt(attempt->easy, CURLOPT_POSTFIELDSIZE_LARGE,
                               (curl_off_t)call->body_size);
        ncref_curl.easy_setopt(attempt->easy, CURLOPT_POSTFIELDS, call->body);
        ncref_headers_add(&attempt->headers, "expect", ""); /* it would cost a round trip */
    } else if (!is_head) {
        ncref_curl.easy_setopt(attempt->easy, CURLOPT_HTTPGET, 1L);
    }
}

static int set_request(struct ncref_attempt *attempt, struct ncref_call *call)
{
    struct ncref_headers *headers = &attempt->headers;
    ncref_headers_clear(headers);
    ncref_headers_add(headers, "accept-encoding", "identity");
    set_method(attempt, call);
    call->kind->prepare(call, headers);
    call->service->authorize(call, headers);
    if (headers->is_invalid)
        return NCREF_FAIL(call->err, NC_EINVAL, "a key or token holds a control character");
    if (headers->text.failed ||
        ncref_curl.easy_setopt(attempt->easy, CURLOPT_URL, call->url) != CURLE_OK)
        return NCREF_FAIL_MEMORY(call->err);
    for (size_t i = 0; i < headers->count; i++)
        attempt->header_list[i] = (struct curl_slist){
            .data = headers->text.data + headers->starts[i],
            .next = i + 1 < headers->count ? &attempt->header_list[i + 1] : NULL};
    return NC_NOERR;
}

/* No proxy may see the keys. The connection is not kept, since a request that a set names could
 * reuse it and so pass the check in on_open_socket. */
static void configure_for_metadata(struct ncref_attempt *attempt)
{
    ncref_curl.easy_setopt(attempt->easy, CURLOPT_PROXY, "");
    ncref_curl.easy_setopt(attempt->easy, CURLOPT_FORBID_REUSE, 1L);
    ncref_curl.easy_setopt(attempt->easy, CURLOPT_TIMEOUT, METADATA_TIMEOUT_S);
    attempt->configured_host = NULL;
}

static int launch(struct ncref_attempt *attempt, struct ncref_call *call, uint64_t now_us)
{
    configure(attempt, call);
    attempt->loop = ncref_loop_for(call->host);
    ncref_curl.easy_setopt(attempt->easy, CURLOPT_CLOSESOCKETDATA, &attempt->loop->sockets);
    if (ncref_call_asks_for_metadata(call))
        configure_for_metadata(attempt);
    NCREF_TRY(set_request(attempt, call));
    if (call->shuns_idle_connections) {
        ncref_curl.easy_setopt(attempt->easy, CURLOPT_FRESH_CONNECT, 1L);
        attempt->configured_host = NULL;
        call->shuns_idle_connections = false;
    }
    ncref_reply_clear(&attempt->reply);
    ncref_buf_reset(&attempt->error_body);
    attempt->error_detail[0] = '\0';
    attempt->call = call;
    attempt->verdict = NCREF_GO_ON;
    attempt->break_reason = NCREF_NO_BREAK;
    attempt->is_sent = false;
    attempt->address = (struct ncref_address_choice){0};
    attempt->handshake_us = 0;
    attempt->has_opened = false;
    attempt->is_connected = false;
    attempt->has_headers = false;
    attempt->started_us = now_us;
    attempt->received = 0;
    attempt->moved = 0;
    attempt->packets = 0;
    attempt->moved_us = now_us;
    return NC_NOERR;
}

void ncref_attempt_start(struct ncref_call *call, uint64_t now_us)
{
    struct ncref_attempt *attempt = acquire();
    int status = attempt ? launch(attempt, call, now_us) : NCREF_FAIL_MEMORY(call->err);
    if (status != NC_NOERR) {
        if (attempt)
            ncref_list_append(&handles->idle, &attempt->link);
        ncref_call_finish(call, NCREF_LASTING);
        return;
    }
    ncref_list_append(&attempt->loop->unsent, &attempt->link);
    attempt->loop->attempt_count++;
    handles->active_count++;
    ncref_loop_notify(attempt->loop);
    ncref_pace_note_start(call, attempt->loop->number, now_us);
    ncref_retry_note_start(call, now_us);
    call->was_sent = true;
    call->attempt = attempt;
    call->state = NCREF_CALL_ACTIVE;
    ncref_stats_add(NCREF_COUNT_REQUESTS, 1);
}

/* Leaves the call in no list. The attempt's results stay readable until the next one starts. */
static void drop(struct ncref_attempt *attempt)
{
    struct ncref_call *call = attempt->call;
    if (attempt->is_sent)
        ncref_curl.multi_remove_handle(attempt->loop->multi, attempt->easy);
    ncref_list_remove(&attempt->link);
    ncref_list_append(&handles->idle, &attempt->link);
    attempt->loop->attempt_count--;
    handles->active_count--;
    ncref_traffic_remove(&call->host->traffic, call, attempt->loop->number);
    call->host->is_looked_up = true;
    call->host->is_past_first_handshake = true;
    call->attempt = NULL;
    if (ncref_reply_is_success(&attempt->reply))
        ncref_stats_add(NCREF_COUNT_BYTES_FETCHED, attempt->received);
}

static void complete_refusal(struct ncref_attempt *attempt)
{
    char *redirect = NULL;
    curl_off_t retry_after_s = 0;
    ncref_curl.easy_getinfo(attempt->easy, CURLINFO_REDIRECT_URL, &redirect);
    ncref_curl.easy_getinfo(attempt->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    attempt->reply.redirect = redirect;
    attempt->reply.retry_after_s = retry_after_s > 0 ? ncref_min((uint64_t)retry_after_s, INT32_MAX)
                                                     : ncref_quota_wait_s(&attempt->reply.quota);
    (void)ncref_reply_add_error_body(&attempt->reply, &attempt->error_body);
}

static enum ncref_verdict judge(struct ncref_attempt *attempt, CURLcode result)
{
    struct ncref_call *call = attempt->call;
    if (attempt->verdict != NCREF_GO_ON)
        return attempt->verdict;
    if (attempt->has_headers && !ncref_reply_is_success(&attempt->reply)) {
        complete_refusal(attempt);
        bool lost_redirect = attempt->reply.status / 100 == 3 && result != CURLE_OK;
        if (!lost_redirect)
            return NCREF_GO_ON;
    }
    if (result != CURLE_OK || !attempt->has_headers)
        return ncref_judge_transport(call, attempt->easy, result, attempt->error_detail,
                                     attempt->has_headers);
    return call->kind->end(call, &attempt->reply);
}

static void end(struct ncref_attempt *attempt, enum ncref_verdict verdict)
{
    struct ncref_call *call = attempt->call;
    if (ncref_log_enabled(NCREF_LOG_DEBUG))
        ncref_log(NCREF_LOG_DEBUG, "%s %s: status %d from %s, %" PRIu64 " bytes, %" PRIu64 " ms",
                  call->method ? call->method : "GET", call->kind->subject(call).text,
                  attempt->reply.status, call->host->origin, attempt->received,
                  (ncref_now_us() - attempt->started_us) / 1000);
    drop(attempt);
    if (attempt->break_reason == NCREF_BREAK_TO_CANCEL)
        ncref_call_finish(call, NCREF_CANCELLED);
    else if (!attempt->is_connected && verdict == NCREF_THROTTLED &&
             ncref_address_give_up(&call->host->addresses, &attempt->address))
        ncref_http_host_enqueue(call, true);
    else
        ncref_call_conclude(call, verdict, &attempt->reply);
}

void ncref_attempt_break_off(struct ncref_call *call, enum ncref_break reason)
{
    if (reason > call->attempt->break_reason)
        call->attempt->break_reason = reason;
    call->attempt->loop->has_breaks = true;
    ncref_loop_notify(call->attempt->loop);
}

static void requeue(struct ncref_attempt *attempt)
{
    drop(attempt);
    ncref_http_host_enqueue(attempt->call, true);
}

void ncref_attempts_obey(struct ncref_loop *loop)
{
    NCREF_LIST_EACH (link, &loop->unsent) {
        struct ncref_attempt *attempt = NCREF_CONTAINER_OF(link, struct ncref_attempt, link);
        ncref_list_remove(link);
        ncref_list_append(&loop->attempts, link);
        attempt->is_sent = ncref_curl.multi_add_handle(loop->multi, attempt->easy) == CURLM_OK;
        if (!attempt->is_sent)
            end(attempt, NCREF_CALL_FAIL(attempt->call, NCREF_LASTING, NC_ENOMEM, "out of memory"));
    }
    if (!loop->has_breaks)
        return;
    loop->has_breaks = false;
    NCREF_LIST_EACH (link, &loop->attempts) {
        struct ncref_attempt *attempt = NCREF_CONTAINER_OF(link, struct ncref_attempt, link);
        if (attempt->break_reason == NCREF_BREAK_TO_CANCEL)
            end(attempt, NCREF_CANCELLED);
        else if (attempt->break_reason == NCREF_BREAK_TO_REQUEUE)
            requeue(attempt);
    }
}

void ncref_attempts_reap(struct ncref_loop *loop)
{
    int left;
    for (CURLMsg *message; (message = ncref_curl.multi_info_read(loop->multi, &left));) {
        char *attempt = NULL;
        ncref_curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        if (message->msg == CURLMSG_DONE)
            end((void *)attempt, judge((void *)attempt, message->data.result));
    }
}

static uint64_t count_traffic(const struct ncref_attempt *attempt)
{
    curl_off_t sent = 0;
    if (attempt->sends_body)
        ncref_curl.easy_getinfo(attempt->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    return (uint64_t)sent + attempt->received + attempt->has_headers + attempt->is_connected;
}

/* On a narrow link, a record of TLS can take seconds to arrive whole, and libcurl tells nothing of
 * it until then. So a quiet attempt's packets are counted too. */
static void note_packets(struct ncref_attempt *attempt, uint64_t now_us)
{
    if (!attempt->is_connected || now_us - attempt->moved_us < QUIET_US)
        return;
    uint64_t packets =
        ncref_socket_traffic(ncref_sockets_find(&attempt->loop->sockets, attempt)).moved;
    if (attempt->packets != 0 && packets != attempt->packets)
        attempt->moved_us = now_us;
    attempt->packets = packets;
}

void ncref_attempts_end_stalled(struct ncref_loop *loop, uint64_t now_us)
{
    NCREF_LIST_EACH (link, &loop->attempts) {
        struct ncref_attempt *attempt = NCREF_CONTAINER_OF(link, struct ncref_attempt, link);
        struct ncref_call *call = attempt->call;
        uint64_t moved = count_traffic(attempt);
        if (moved != attempt->moved) {
            attempt->moved = moved;
            attempt->moved_us = now_us;
            attempt->packets = 0;
        }
        note_packets(attempt, now_us);
        uint64_t silent_us = now_us - attempt->moved_us;
        if (silent_us < ncref_retry_patience_us(call, attempt->is_connected, attempt->started_us))
            continue;
        call->stalls++;
        /* A firewall that has dropped one idle connection has probably dropped them all. */
        call->shuns_idle_connections = attempt->is_connected && !attempt->has_opened;
        ncref_error_set(call->err, NCREF_EFETCH, "%s for %" PRIu64 " s",
                        attempt->is_connected ? "the server sent nothing"
                                              : "no connection was made",
                        silent_us / 1000000);
        end(attempt, attempt->has_headers ? NCREF_PASSING : NCREF_THROTTLED);
    }
}

void ncref_attempts_requeue_ahead(struct ncref_loop *loop)
{
    ncref_attempts_obey(loop);
    NCREF_LIST_EACH (link, &loop->attempts) {
        struct ncref_attempt *attempt = NCREF_CONTAINER_OF(link, struct ncref_attempt, link);
        if (attempt->call->priority == NCREF_AHEAD)
            requeue(attempt);
    }
}

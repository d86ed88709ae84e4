#include "io/http/wire/attempt.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/http/wire/cookies.h"
#include "io/http/wire/options.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ERROR_BODY_BYTES (64 * NCREF_KIB)
/* libcurl tells where a redirect leads only once its body has ended. */
#define MAX_REDIRECT_BODY_BYTES (8 * NCREF_MIB)
#define QUIET_US 500000U
#define METADATA_TIMEOUT_S 3L

/* What stays from one attempt to the next. */
struct ncref_handle {
    struct ncref_attempt attempt;
    struct ncref_handle *next_idle;
    CURL *easy;
    const struct ncref_origin *configured_origin; /* whose options `easy` has, */
    unsigned configured_generation;               /* and from which environment */
    const char *configured_bundle;
    bool has_method; /* other than GET */
    struct ncref_headers headers;
    struct curl_slist header_list[NCREF_MAX_HEADERS];
    struct ncref_buf error_body;
};

/* The handles of one process. A child keeps its parent's, untouched: cleaning them up would write
 * into the parent's TLS sessions. */
static struct handles {
    CURLSH *share;
    pthread_mutex_t share_locks[CURL_LOCK_DATA_LAST];
    bool has_cookies;
    struct ncref_handle *idle;
    struct handles *inherited;
} * handles;

static void lock_share(CURL *easy, curl_lock_data data, curl_lock_access access, void *unused)
{
    (void)easy, (void)access, (void)unused;
    pthread_mutex_lock(&handles->share_locks[data]);
}

static void unlock_share(CURL *easy, curl_lock_data data, void *unused)
{
    (void)easy, (void)unused;
    pthread_mutex_unlock(&handles->share_locks[data]);
}

bool ncref_attempts_init(void)
{
    struct handles *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return false;
    *fresh = (struct handles){.share = ncref_curl.share_init(), .inherited = handles};
    for (size_t i = 0; i < NCREF_COUNT_OF(fresh->share_locks); i++)
        pthread_mutex_init(&fresh->share_locks[i], NULL);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_LOCKFUNC, lock_share);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_UNLOCKFUNC, unlock_share);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE);
    ncref_curl.share_setopt(fresh->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    handles = fresh;
    return true;
}

void ncref_attempt_meter(struct ncref_attempt *attempt, int fd)
{
    static _Thread_local struct ncref_attempt *metered;
    static _Thread_local uint64_t metered_since_us;
    if (attempt && attempt->is_connected)
        attempt = NULL;
    /* libcurl may have a socket for each family of addresses, and keeps the one that works. */
    if (attempt)
        ncref_socket_get_peer(attempt->sockets, fd, &attempt->peer);
    if (attempt == metered)
        return;
    uint64_t now_us = ncref_thread_time_us();
    if (metered)
        metered->handshake_us += now_us - metered_since_us;
    metered = attempt;
    metered_since_us = now_us;
}

/* Whether a cloud's instance metadata, and so its credentials, are served at this address. */
static bool is_metadata_address(const struct sockaddr *address)
{
    static const uint8_t known[][4] = {
        {169, 254, 169, 254}, {169, 254, 170, 2}, {169, 254, 170, 23}, {100, 100, 100, 200}};
    static const uint8_t known_ipv6_prefixes[][4] = {{0xfd, 0x00, 0x0e, 0xc2},
                                                     {0xfd, 0x20, 0x00, 0xce}};
    const void *ipv4 = NULL;
    if (address->sa_family == AF_INET) {
        ipv4 = &((const struct sockaddr_in *)(const void *)address)->sin_addr;
    } else if (address->sa_family == AF_INET6) {
        const struct in6_addr *ipv6 =
            &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
        for (size_t i = 0; i < NCREF_COUNT_OF(known_ipv6_prefixes); i++)
            if (memcmp(ipv6, known_ipv6_prefixes[i], 4) == 0)
                return true;
        if (IN6_IS_ADDR_V4MAPPED(ipv6))
            ipv4 = ipv6->s6_addr + 12;
    }
    for (size_t i = 0; ipv4 && i < NCREF_COUNT_OF(known); i++)
        if (memcmp(ipv4, known[i], 4) == 0)
            return true;
    return false;
}

static curl_socket_t on_open_socket(void *argument, curlsocktype purpose,
                                    struct curl_sockaddr *offered)
{
    struct ncref_attempt *attempt = argument;
    const struct ncref_attempt_request *request = &attempt->request;
    (void)purpose;
    attempt->has_opened = true;
    if (!request->events->connecting(attempt, (void *)&offered->addr))
        return CURL_SOCKET_BAD;
    if (!request->is_for_metadata && is_metadata_address(&offered->addr)) {
        attempt->was_barred = true;
        return CURL_SOCKET_BAD;
    }
    attempt->opened_fd = ncref_socket_open(attempt->sockets, offered,
                                           &request->origin->loops[attempt->loop].connections);
    ncref_attempt_meter(attempt, attempt->opened_fd);
    if (attempt->opened_fd != CURL_SOCKET_BAD)
        request->events->opened(attempt);
    return attempt->opened_fd;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the signature */
static int on_connected(void *argument, char *peer, char *local, int peer_port, int local_port)
{
    struct ncref_attempt *attempt = argument;
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    ncref_attempt_meter(NULL, -1);
    attempt->is_connected = true;
    attempt->connected_us = ncref_now_us();
    if (attempt->has_opened && attempt->request.offers_http2 && attempt->request.origin->has_http2)
        ncref_socket_share(attempt->sockets, attempt);
    attempt->request.events->connected(attempt);
    return CURL_PREREQFUNC_OK;
}

/* Sets an option for this attempt alone. */
static void set_once(struct ncref_handle *handle, CURLoption option, long value)
{
    ncref_curl.easy_setopt(handle->easy, option, value);
    handle->configured_origin = NULL;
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
    if (line.size > 0)
        ncref_reply_add_line(&attempt->reply, line);
    if (line.size > 0 || attempt->reply.status < 200)
        return size;
    attempt->has_headers = true;
    /* An idle connection would still count against the server's limit. */
    if (ncref_reply_is_throttling(&attempt->reply))
        set_once(attempt->handle, CURLOPT_FORBID_REUSE, 1L);
    return attempt->request.events->replied(attempt) ? size : CURL_WRITEFUNC_ERROR;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *argument)
{
    struct ncref_attempt *attempt = argument;
    (void)one;
    if (!attempt->has_headers)
        return CURL_WRITEFUNC_ERROR;
    attempt->received += size;
    bool goes_on = attempt->request.events->received(attempt, (const uint8_t *)bytes, size);
    if (!ncref_reply_is_success(&attempt->reply)) {
        if (attempt->handle->error_body.size < MAX_ERROR_BODY_BYTES)
            ncref_buf_append(&attempt->handle->error_body, bytes, size);
        bool is_redirect = attempt->reply.status / 100 == 3;
        goes_on &=
            attempt->received <= (is_redirect ? MAX_REDIRECT_BODY_BYTES : MAX_ERROR_BODY_BYTES);
    }
    return goes_on ? size : CURL_WRITEFUNC_ERROR;
}

static struct ncref_handle *acquire(void)
{
    struct ncref_handle *handle = handles->idle;
    if (handle) {
        handles->idle = handle->next_idle;
        return handle;
    }
    handle = calloc(1, sizeof *handle);
    CURL *easy = handle ? ncref_curl.easy_init() : NULL;
    if (!easy) {
        free(handle);
        return NULL;
    }
    handle->easy = easy;
    if (!handles->has_cookies)
        ncref_cookies_load(easy, handles->share);
    handles->has_cookies = true;
    return handle;
}

void ncref_attempt_free(struct ncref_attempt *attempt)
{
    attempt->handle->next_idle = handles->idle;
    handles->idle = attempt->handle;
}

static void configure(struct ncref_handle *handle, struct ncref_origin *origin,
                      const char *ca_bundle)
{
    CURL *easy = handle->easy;
    struct ncref_attempt *attempt = &handle->attempt;
    unsigned generation = ncref_env_generation();
    if (handle->configured_origin == origin && handle->configured_generation == generation &&
        handle->configured_bundle == ca_bundle)
        return;
    handle->configured_origin = origin;
    handle->configured_generation = generation;
    handle->configured_bundle = ca_bundle;
    handle->has_method = false;
    ncref_curl.easy_setopt(easy, CURLOPT_COOKIEFILE, NULL); /* 7.88's reset would leak the list */
    ncref_curl.easy_reset(easy);
    ncref_curl.easy_setopt(easy, CURLOPT_SHARE, handles->share);
    ncref_options_apply(easy, origin, ca_bundle);
    ncref_curl.easy_setopt(easy, CURLOPT_PRIVATE, attempt);
    ncref_curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, attempt->error_detail);
    ncref_curl.easy_setopt(easy, CURLOPT_HTTPHEADER, handle->header_list);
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

static void set_method(struct ncref_handle *handle, const struct ncref_attempt_request *request)
{
    if (!request->method && !handle->has_method)
        return;
    handle->has_method = request->method != NULL;
    ncref_curl.easy_setopt(handle->easy, CURLOPT_CUSTOMREQUEST, request->method);
    bool is_head = request->method && strcmp(request->method, "HEAD") == 0;
    ncref_curl.easy_setopt(handle->easy, CURLOPT_NOBODY, (long)is_head);
    if (request->body) {
        ncref_curl.easy_setopt(handle->easy, CURLOPT_POSTFIELDSIZE_LARGE,
                               (curl_off_t)request->body_size);
        ncref_curl.easy_setopt(handle->easy, CURLOPT_POSTFIELDS, request->body);
        ncref_headers_add(&handle->headers, "expect", ""); /* it would cost a round trip */
    } else if (!is_head) {
        ncref_curl.easy_setopt(handle->easy, CURLOPT_HTTPGET, 1L);
    }
}

struct ncref_attempt *ncref_attempt_new(const struct ncref_attempt_request *request,
                                        uint64_t now_us)
{
    struct ncref_handle *handle = acquire();
    if (!handle)
        return NULL;
    handle->attempt = (struct ncref_attempt){
        .request = *request, .handle = handle, .started_us = now_us, .moved_us = now_us};
    ncref_reply_clear(&handle->attempt.reply);
    ncref_buf_reset(&handle->error_body);
    configure(handle, request->origin, request->ca_bundle);
    /* No proxy may see the keys. The connection is not kept, since a request that a set names could
     * reuse it and so pass the check in on_open_socket. */
    if (request->is_for_metadata) {
        ncref_curl.easy_setopt(handle->easy, CURLOPT_PROXY, "");
        set_once(handle, CURLOPT_FORBID_REUSE, 1L);
        set_once(handle, CURLOPT_TIMEOUT, METADATA_TIMEOUT_S);
    }
    if (request->needs_new_connection)
        set_once(handle, CURLOPT_FRESH_CONNECT, 1L);
    ncref_curl.easy_setopt(handle->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    if (request->offers_http2) /* this fails in a libcurl that lacks it */
        ncref_curl.easy_setopt(handle->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
    ncref_curl.easy_setopt(handle->easy, CURLOPT_PIPEWAIT,
                           (long)(request->offers_http2 && request->origin->has_http2));
    ncref_headers_clear(&handle->headers);
    ncref_headers_add(&handle->headers, "accept-encoding", "identity");
    set_method(handle, request);
    return &handle->attempt;
}

struct ncref_headers *ncref_attempt_headers(struct ncref_attempt *attempt)
{
    return &attempt->handle->headers;
}

int ncref_attempt_seal(struct ncref_attempt *attempt, struct ncref_error *err)
{
    struct ncref_handle *handle = attempt->handle;
    const struct ncref_headers *headers = &handle->headers;
    if (headers->is_invalid)
        return NCREF_FAIL(err, NC_EINVAL, "a key or token holds a control character");
    if (headers->text.failed ||
        ncref_curl.easy_setopt(handle->easy, CURLOPT_URL, attempt->request.url) != CURLE_OK)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < headers->count; i++)
        handle->header_list[i] = (struct curl_slist){
            .data = headers->text.data + headers->starts[i],
            .next = i + 1 < headers->count ? &handle->header_list[i + 1] : NULL};
    return NC_NOERR;
}

bool ncref_attempt_add(struct ncref_attempt *attempt, CURLM *multi)
{
    ncref_curl.easy_setopt(attempt->handle->easy, CURLOPT_CLOSESOCKETDATA, attempt->sockets);
    return ncref_curl.multi_add_handle(multi, attempt->handle->easy) == CURLM_OK;
}

static void complete_refusal(struct ncref_reply *reply, struct ncref_handle *handle)
{
    curl_off_t retry_after_s = 0;
    ncref_curl.easy_getinfo(handle->easy, CURLINFO_REDIRECT_URL, &reply->redirect);
    ncref_curl.easy_getinfo(handle->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    reply->retry_after_s = retry_after_s > 0 ? ncref_min((uint64_t)retry_after_s, INT32_MAX)
                                             : ncref_quota_wait_s(&reply->quota);
    reply->body = handle->error_body.data;
    (void)ncref_reply_add_error_body(reply, &handle->error_body);
}

void ncref_attempt_remove(struct ncref_attempt *attempt, CURLM *multi)
{
    CURL *easy = attempt->handle->easy;
    if (attempt->has_headers && !ncref_reply_is_success(&attempt->reply))
        complete_refusal(&attempt->reply, attempt->handle);
    ncref_curl.easy_getinfo(easy, CURLINFO_OS_ERRNO, &attempt->os_error);
    ncref_curl.easy_getinfo(easy, CURLINFO_HTTP_CONNECTCODE, &attempt->tunnel_status);
    ncref_curl.multi_remove_handle(multi, easy);
}

static uint64_t count_traffic(const struct ncref_attempt *attempt)
{
    curl_off_t sent = 0;
    if (attempt->handle->has_method)
        ncref_curl.easy_getinfo(attempt->handle->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    return (uint64_t)sent + attempt->received + attempt->has_headers + attempt->is_connected;
}

/* On a narrow link, a record of TLS can take seconds to arrive whole, and libcurl tells nothing of
 * it until then. So a quiet attempt's packets are counted too. */
static void note_packets(struct ncref_attempt *attempt, uint64_t now_us)
{
    int fd = ncref_sockets_find(attempt->sockets, attempt);
    ncref_socket_get_peer(attempt->sockets, fd, &attempt->peer);
    uint64_t packets = ncref_socket_traffic(fd).moved;
    if (attempt->packets != 0 && packets != attempt->packets)
        attempt->moved_us = now_us;
    attempt->packets = packets;
}

uint64_t ncref_attempt_silence_us(struct ncref_attempt *attempt, uint64_t now_us)
{
    uint64_t moved = count_traffic(attempt);
    if (moved != attempt->moved) {
        attempt->moved = moved;
        attempt->moved_us = now_us;
        attempt->packets = 0;
    }
    if (attempt->is_connected && now_us - attempt->moved_us >= QUIET_US)
        note_packets(attempt, now_us);
    return now_us - attempt->moved_us;
}

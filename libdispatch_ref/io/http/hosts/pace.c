#include "io/http/hosts/pace.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/http/hosts/host.h"

#define FULL_HANDSHAKES 4U
#define BURST_REQUESTS 16
#define SMALL_BODY_BYTES (64 * NCREF_KIB)

/* Connections that resume a TLS session are spared the certificates. That is worth waiting for if
 * the host is near, which the first socket soon shows. */
static bool awaits_session(struct ncref_http_host *host, uint64_t now_us, uint64_t *wake_us)
{
    struct ncref_pace *pace = &host->pace;
    if (!host->origin.is_secure || host->origin.has_tls_session || pace->is_past_first_handshake ||
        pace->first_socket_us == 0)
        return false;
    if (now_us < pace->first_socket_us + NCREF_NEAR_US) {
        *wake_us = ncref_min(*wake_us, pace->first_socket_us + NCREF_NEAR_US);
    } else if (host->path.round_trip_us == 0) {
        ncref_path_note_round_trip(&host->path,
                                   ncref_socket_traffic(pace->first_socket).round_trip_us);
        pace->is_past_first_handshake = !ncref_path_is_near(&host->path);
    }
    return !pace->is_past_first_handshake;
}

static bool is_below_limit(struct ncref_http_host *host, enum ncref_priority priority,
                           uint64_t now_us, uint64_t *wake_us)
{
    /* Until the name is in libcurl's cache, each connection would look it up on its own thread. */
    bool has_addresses =
        host->pace.is_looked_up && (!host->addresses.is_pending || host->pace.was_reached);
    size_t limit = has_addresses ? ncref_limit_connections(&host->limit) : 1;
    if (awaits_session(host, now_us, wake_us))
        limit = ncref_min(limit, FULL_HANDSHAKES);
    size_t kept_for_demands = limit > 1 ? ncref_ceil_div(limit, 32) : 0;
    return ncref_traffic_active(&host->traffic) < limit &&
           (priority == NCREF_DEMAND ||
            host->traffic.active[NCREF_AHEAD] < limit - kept_for_demands);
}

static bool has_idle_connection(const struct ncref_http_host *host)
{
    return ncref_traffic_active(&host->traffic) < ncref_origin_connections(&host->origin);
}

/* On a narrow link, read-ahead may take only what the path would carry anyway beside a demand that
 * was not foreseen, or start a handshake that will outlast that demand. */
static bool would_delay_demand(const struct ncref_http_host *host)
{
    const struct ncref_traffic *traffic = &host->traffic;
    if (traffic->unforeseen == 0 || !ncref_path_may_be_narrow(&host->path))
        return false;
    uint64_t capacity = ncref_path_capacity(&host->path);
    return ncref_traffic_due_bytes(traffic) >= capacity &&
           (has_idle_connection(host) || traffic->due_bytes[NCREF_DEMAND] >= 2 * capacity);
}

/* A demand does not count read-ahead, which therefore never makes it wait. */
static bool fits_window(const struct ncref_http_host *host, enum ncref_priority priority)
{
    const struct ncref_traffic *traffic = &host->traffic;
    if (priority == NCREF_AHEAD && would_delay_demand(host))
        return false;
    /* New connections take several round trips to get going, which leaves room for an old one. */
    if (traffic->on_new_connections == ncref_traffic_active(traffic) && has_idle_connection(host))
        return true;
    uint64_t bytes = priority == NCREF_DEMAND ? traffic->due_bytes[NCREF_DEMAND]
                                              : ncref_traffic_due_bytes(traffic);
    return bytes == 0 || bytes < ncref_path_window(&host->path);
}

/* Here too a demand does not count read-ahead. */
static bool is_worth_a_connection(const struct ncref_http_host *host, enum ncref_priority priority,
                                  uint64_t now_us)
{
    const struct ncref_traffic *traffic = &host->traffic;
    size_t busy =
        priority == NCREF_DEMAND ? traffic->active[NCREF_DEMAND] : ncref_traffic_active(traffic);
    if (busy == 0)
        return true;
    size_t queued = host->queue.counts[priority];
    uint64_t silent_us = now_us - ncref_min(host->pace.heard_us, now_us);
    if (host->origin.is_secure && traffic->connecting >= ncref_path_handshakes_at_once(&host->path))
        return false;
    if (host->pace.has_replied && ncref_path_drains_soon(&host->path, queued, busy, silent_us))
        return false;
    return ncref_path_connections(&host->path, busy + queued, busy, silent_us) > busy;
}

/* HTTP/2 spares a burst of small reads its handshakes. Its one congestion window would hold up
 * large replies, and on a long path small ones too. */
static bool should_offer_http2(const struct ncref_http_host *host,
                               const struct ncref_ticket *ticket)
{
    return ticket->expected_bytes > 0 && ticket->expected_bytes <= SMALL_BODY_BYTES &&
           host->origin.has_tls_session && host->origin.may_use_http2 &&
           ncref_path_is_near(&host->path) && !host->pace.has_failed_http2 &&
           (host->origin.has_http2 || host->queue.counts[ticket->priority] >= BURST_REQUESTS);
}

bool ncref_pace_allows(struct ncref_ticket *ticket, uint64_t now_us, uint64_t *wake_us)
{
    struct ncref_http_host *host = ticket->host;
    enum ncref_priority priority = ticket->priority;
    ticket->offers_http2 = should_offer_http2(host, ticket);
    bool needs_no_handshake =
        has_idle_connection(host) || (ticket->offers_http2 && host->origin.has_http2);
    if (now_us < host->limit.paused_until_us) {
        *wake_us = ncref_min(*wake_us, host->limit.paused_until_us);
        return false;
    }
    return !ncref_addresses_are_awaited(&host->addresses) &&
           is_below_limit(host, priority, now_us, wake_us) &&
           (needs_no_handshake || is_worth_a_connection(host, priority, now_us)) &&
           fits_window(host, priority);
}

/* A demand that is more than the path holds would share a narrow link with read-ahead for all its
 * time. So that makes way, and later goes on where it stopped. */
static void make_way(const struct ncref_http_host *host)
{
    if (ncref_path_is_measured(&host->path) && ncref_path_may_be_narrow(&host->path) &&
        host->traffic.due_bytes[NCREF_DEMAND] > ncref_path_capacity(&host->path))
        ncref_traffic_break_off_ahead(&host->traffic, true);
}

void ncref_pace_note_start(struct ncref_ticket *ticket, struct ncref_attempt *attempt)
{
    struct ncref_http_host *host = ticket->host;
    uint64_t now_us = attempt->started_us;
    bool was_idle = ncref_traffic_active(&host->traffic) == 0;
    if (was_idle) {
        host->pace.heard_us = now_us;
        host->pace.has_replied = false;
    }
    uint64_t bytes = ncref_traffic_add(&host->traffic, ticket, attempt);
    ncref_path_note_request(&host->path, bytes + attempt->request.body_size, was_idle, now_us);
    if (!host->origin.may_use_proxy)
        ncref_addresses_refresh(&host->addresses, now_us);
    if (ncref_ticket_is_unforeseen(ticket))
        make_way(host);
}

void ncref_pace_note_socket(const struct ncref_ticket *ticket)
{
    struct ncref_pace *pace = &ticket->host->pace;
    pace->is_looked_up = true;
    if (pace->first_socket_us != 0)
        return;
    pace->first_socket = ticket->attempt->opened_fd;
    pace->first_socket_us = pace->heard_us = ncref_now_us();
}

void ncref_pace_note_connected(struct ncref_ticket *ticket)
{
    struct ncref_http_host *host = ticket->host;
    const struct ncref_attempt *attempt = ticket->attempt;
    host->pace.was_reached = true;
    ncref_traffic_note_connected(&host->traffic, ticket);
    if (attempt->has_opened)
        ncref_path_note_connection(&host->path,
                                   ncref_socket_traffic(attempt->opened_fd).round_trip_us,
                                   attempt->handshake_us);
}

void ncref_pace_note_reply(struct ncref_ticket *ticket)
{
    struct ncref_http_host *host = ticket->host;
    struct ncref_pace *pace = &host->pace;
    const struct ncref_attempt *attempt = ticket->attempt;
    uint64_t now_us = pace->heard_us = ncref_now_us();
    pace->has_replied = true;
    pace->is_past_first_handshake = true;
    ncref_traffic_note_reply(&host->traffic, ticket);
    /* An upload's reply also waits for its body. */
    if (attempt->request.body_size <= SMALL_BODY_BYTES)
        ncref_path_note_reply(&host->path, now_us - attempt->connected_us, ticket->bytes_before);
    if (attempt->reply.status < 400)
        pace->slowest_reply_us = ncref_max(now_us - attempt->started_us,
                                           pace->slowest_reply_us - pace->slowest_reply_us / 64);
}

void ncref_pace_note_bytes(struct ncref_ticket *ticket, size_t count)
{
    ncref_traffic_note_bytes(&ticket->host->traffic, ticket, count);
    ncref_path_note_bytes(&ticket->host->path, count);
}

void ncref_pace_note_end(struct ncref_ticket *ticket, bool has_failed)
{
    struct ncref_http_host *host = ticket->host;
    host->pace.has_failed_http2 |= ticket->offers_http2 && has_failed;
    ncref_traffic_remove(&host->traffic, ticket);
    host->pace.is_looked_up = true;
    host->pace.is_past_first_handshake = true;
}

void ncref_pace_measure(struct ncref_http_host *host, uint64_t now_us)
{
    const struct ncref_traffic *traffic = &host->traffic;
    size_t connected = ncref_traffic_active(traffic) - traffic->connecting;
    ncref_path_note_burst(&host->path, ncref_max(connected, 1), now_us);
    if (ncref_path_wants_sample(&host->path, now_us))
        ncref_path_sample(&host->path, ncref_traffic_due_bytes(traffic), now_us);
}

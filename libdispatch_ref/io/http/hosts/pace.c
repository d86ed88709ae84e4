#include "io/http/hosts/pace.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/http/wire/attempt.h"

#define FULL_HANDSHAKES 4U

/* Connections that resume a TLS session are spared the certificates. That is worth waiting for if
 * the host is near, which the first socket soon shows. */
static bool awaits_session(struct ncref_http_host *host, uint64_t now_us, uint64_t *wake_us)
{
    if (!host->is_secure || host->is_past_first_handshake || host->first_socket_us == 0)
        return false;
    if (now_us < host->first_socket_us + NCREF_NEAR_US) {
        *wake_us = ncref_min(*wake_us, host->first_socket_us + NCREF_NEAR_US);
    } else if (host->path.round_trip_us == 0) {
        host->path.round_trip_us = ncref_socket_traffic(host->first_socket).round_trip_us;
        host->is_past_first_handshake = !ncref_path_is_near(&host->path);
    }
    return !host->is_past_first_handshake;
}

static bool is_below_limit(struct ncref_http_host *host, enum ncref_priority priority,
                           uint64_t now_us, uint64_t *wake_us)
{
    /* Until the name is in libcurl's cache, each connection would look it up on its own thread. */
    bool has_addresses = host->is_looked_up && (!host->addresses.is_pending || host->was_reached);
    size_t limit = has_addresses ? ncref_http_host_connection_limit(host) : 1;
    if (awaits_session(host, now_us, wake_us))
        limit = ncref_min(limit, FULL_HANDSHAKES);
    size_t kept_for_demands = limit > 1 ? ncref_ceil_div(limit, 32) : 0;
    return ncref_traffic_active(&host->traffic) < limit &&
           (priority == NCREF_DEMAND ||
            host->traffic.active[NCREF_AHEAD] < limit - kept_for_demands);
}

static bool has_idle_connection(const struct ncref_traffic *traffic)
{
    return ncref_traffic_active(traffic) < ncref_traffic_open(traffic);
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
           (has_idle_connection(traffic) ||
            ncref_traffic_due_bytes_of(traffic, NCREF_DEMAND) >= 2 * capacity);
}

/* A demand does not count read-ahead, which therefore never makes it wait. */
static bool fits_window(const struct ncref_http_host *host, enum ncref_priority priority)
{
    const struct ncref_traffic *traffic = &host->traffic;
    if (priority == NCREF_AHEAD && would_delay_demand(host))
        return false;
    /* New connections take several round trips to get going, which leaves room for an old one. */
    if (traffic->on_new_connections == ncref_traffic_active(traffic) &&
        has_idle_connection(traffic))
        return true;
    uint64_t bytes = priority == NCREF_DEMAND ? ncref_traffic_due_bytes_of(traffic, NCREF_DEMAND)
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
    size_t queued = host->queued[priority];
    uint64_t silent_us = now_us - ncref_min(traffic->heard_us, now_us);
    if (host->is_secure && traffic->connecting >= ncref_path_handshakes_at_once(&host->path))
        return false;
    if (traffic->has_replied && ncref_path_drains_soon(&host->path, queued, busy, silent_us))
        return false;
    return ncref_path_connections(&host->path, busy + queued, busy, silent_us) > busy;
}

bool ncref_pace_allows(struct ncref_http_host *host, enum ncref_priority priority, uint64_t now_us,
                       uint64_t *wake_us)
{
    return is_below_limit(host, priority, now_us, wake_us) &&
           (has_idle_connection(&host->traffic) || is_worth_a_connection(host, priority, now_us)) &&
           fits_window(host, priority);
}

/* A demand that is more than the path holds would share a narrow link with read-ahead for all its
 * time. So that makes way, and later goes on where it stopped. */
static void make_way(const struct ncref_http_host *host)
{
    if (!ncref_path_is_measured(&host->path) || !ncref_path_may_be_narrow(&host->path) ||
        ncref_traffic_due_bytes_of(&host->traffic, NCREF_DEMAND) <=
            ncref_path_capacity(&host->path))
        return;
    NCREF_LIST_EACH (link, &host->traffic.calls[NCREF_AHEAD]) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        if (call->is_resumable)
            ncref_attempt_break_off(call, NCREF_BREAK_TO_REQUEUE);
    }
}

void ncref_pace_note_start(struct ncref_call *call, size_t loop, uint64_t now_us)
{
    struct ncref_http_host *host = call->host;
    bool was_idle = ncref_traffic_active(&host->traffic) == 0;
    ncref_traffic_add(&host->traffic, call, loop, now_us);
    ncref_path_note_request(&host->path, call->due_bytes + call->body_size, was_idle, now_us);
    if (!host->may_use_proxy)
        ncref_addresses_refresh(&host->addresses, host->origin, now_us);
    if (call->priority == NCREF_DEMAND && !call->was_ahead)
        make_way(host);
}

void ncref_pace_note_socket(struct ncref_http_host *host, int fd)
{
    host->is_looked_up = true;
    if (host->first_socket_us != 0)
        return;
    host->first_socket = fd;
    host->first_socket_us = host->traffic.heard_us = ncref_now_us();
}

void ncref_pace_measure(struct ncref_http_host *host, uint64_t now_us)
{
    const struct ncref_traffic *traffic = &host->traffic;
    size_t connected = ncref_traffic_active(traffic) - traffic->connecting;
    ncref_path_note_burst(&host->path, ncref_max(connected, 1), now_us);
    if (ncref_path_wants_sample(&host->path, now_us))
        ncref_path_sample(&host->path, ncref_traffic_due_bytes(traffic), now_us);
}

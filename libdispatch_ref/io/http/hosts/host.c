#include "io/http/hosts/host.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/map.h"
#include "base/settings.h"
#include "io/http/hosts/pace.h"
#include "io/io.h"

#include <stdlib.h>
#include <string.h>

/* Scattered failures leave the ceiling alone: it falls when they outweigh successes. */
#define THROTTLE_PRESSURE 3U
#define PRESSURE_LIMIT 6U
#define FIRST_HOLD_US 500000U
#define LONGEST_HOLD_US 16000000U
#define RAISE_INTERVAL_US 200000U
#define OUTAGE_PAUSE_US 50000U
#define ROUTE_AGE_US 20000U

static struct ncref_map hosts;
static struct ncref_link busy_hosts = NCREF_LIST_INIT(busy_hosts);

/* From a location's origin to the struct ncref_route of the host that serves it. Under the io
 * lock. */
static struct ncref_map routes;
static atomic_bool any_throttled;

static void clear_calls(struct ncref_http_host *host)
{
    host->busy_link = (struct ncref_link){0};
    ncref_list_init(&host->leaders);
    ncref_traffic_init(&host->traffic);
    for (int priority = 0; priority < NCREF_PRIORITIES; priority++) {
        ncref_list_init(&host->queues[priority]);
        host->queued[priority] = 0;
    }
}

struct ncref_http_host *ncref_http_host_for(const char *url)
{
    const char *authority = strchr(url, '/') + 2;
    size_t size = (size_t)(authority - url) + strcspn(authority, "/");
    struct ncref_map_entry *entry = ncref_map_add(&hosts, url, size);
    if (!entry || entry->value)
        return entry ? entry->value : NULL;

    struct ncref_http_host *host = calloc(1, sizeof *host);
    if (!host)
        return NULL;
    host->origin = entry->key;
    host->is_secure = strncmp(url, "https", strlen("https")) == 0;
    host->settings = ncref_host_settings(host->origin);
    ncref_path_init(&host->path, host->is_secure);
    host->ceiling = SIZE_MAX;
    host->hold_us = FIRST_HOLD_US;
    clear_calls(host);
    entry->value = host;
    return host;
}

void ncref_http_hosts_forget_calls(void)
{
    ncref_list_init(&busy_hosts);
    for (size_t i = 0; i < hosts.count; i++) {
        struct ncref_http_host *host = hosts.entries[i].value;
        if (host) {
            clear_calls(host);
            host->is_looked_up = false;
            host->addresses.is_pending = false;
        }
    }
}

void ncref_http_host_enqueue(struct ncref_call *call, bool goes_first)
{
    struct ncref_http_host *host = call->host;
    struct ncref_link *queue = &host->queues[call->priority];
    ncref_list_append(goes_first ? queue->next : queue, &call->link);
    call->state = NCREF_CALL_QUEUED;
    host->queued[call->priority]++;
    if (!ncref_link_is_listed(&host->busy_link))
        ncref_list_append(&busy_hosts, &host->busy_link);
}

static size_t allowed_connections(struct ncref_host_settings settings)
{
    return ncref_min(settings.connections, ncref_io_connections());
}

size_t ncref_http_host_connection_limit(const struct ncref_http_host *host)
{
    return ncref_min(host->ceiling, allowed_connections(host->settings));
}

void ncref_http_host_unqueue(struct ncref_call *call)
{
    if (call->state == NCREF_CALL_QUEUED && ncref_link_is_listed(&call->link))
        call->host->queued[call->priority]--;
    ncref_list_remove(&call->link);
}

static struct ncref_call *pop(struct ncref_link *queue)
{
    if (ncref_list_is_empty(queue))
        return NULL;
    struct ncref_call *call = NCREF_CONTAINER_OF(queue->next, struct ncref_call, link);
    ncref_http_host_unqueue(call);
    return call;
}

struct ncref_call *ncref_http_host_pop(struct ncref_http_host *host)
{
    struct ncref_call *call = pop(&host->queues[NCREF_DEMAND]);
    return call ? call : pop(&host->queues[NCREF_AHEAD]);
}

struct ncref_call *ncref_http_hosts_next(enum ncref_priority priority, uint64_t now_us,
                                         uint64_t *wake_us)
{
    NCREF_LIST_EACH (link, &busy_hosts) {
        struct ncref_http_host *host = NCREF_CONTAINER_OF(link, struct ncref_http_host, busy_link);
        bool is_next = host->queued[priority] > 0 &&
                       (priority == NCREF_DEMAND || host->queued[NCREF_DEMAND] == 0);
        if (is_next && now_us < host->paused_until_us)
            *wake_us = ncref_min(*wake_us, host->paused_until_us);
        else if (is_next && ncref_pace_allows(host, priority, now_us, wake_us))
            return pop(&host->queues[priority]);
    }
    return NULL;
}

void ncref_http_hosts_measure(uint64_t now_us)
{
    NCREF_LIST_EACH (link, &busy_hosts) {
        struct ncref_http_host *host = NCREF_CONTAINER_OF(link, struct ncref_http_host, busy_link);
        if (ncref_traffic_active(&host->traffic) > 0)
            ncref_pace_measure(host, now_us);
        else if (host->queued[NCREF_DEMAND] + host->queued[NCREF_AHEAD] == 0)
            ncref_list_remove(link);
    }
}

void ncref_http_host_promote(struct ncref_call *call)
{
    /* A follower goes through the queue again, and so promotes its leader. */
    bool requeues = call->state == NCREF_CALL_QUEUED || call->state == NCREF_CALL_FOLLOWING;
    if (call->state == NCREF_CALL_ACTIVE)
        ncref_traffic_promote(&call->host->traffic, call);
    else if (requeues)
        ncref_http_host_unqueue(call);
    call->priority = NCREF_DEMAND;
    call->was_ahead = true;
    if (requeues)
        ncref_http_host_enqueue(call, false);
}

static struct ncref_url_origin origin_of(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    return ncref_url_origin(&url);
}

static void publish_route(const struct ncref_call *call, uint64_t now_us)
{
    struct ncref_http_host *host = call->host;
    struct ncref_url_origin origin = origin_of(call->location);
    struct ncref_route route = ncref_path_route(&host->path, ncref_traffic_open(&host->traffic));
    route.connections = ncref_min(route.connections, ncref_http_host_connection_limit(host));
    host->published_us = now_us;
    ncref_io_lock();
    struct ncref_map_entry *entry = ncref_map_add(&routes, origin.text, strlen(origin.text));
    if (entry && !entry->value)
        entry->value = malloc(sizeof route);
    if (entry && entry->value)
        *(struct ncref_route *)entry->value = route;
    ncref_io_unlock();
}

void ncref_http_host_note_success(const struct ncref_call *call, uint64_t now_us)
{
    struct ncref_http_host *host = call->host;
    if (now_us >= host->published_us + ROUTE_AGE_US)
        publish_route(call, now_us);
    host->last_success_us = now_us;
    if (host->pressure > 0)
        host->pressure--;
    size_t ceiling = host->ceiling;
    if (ceiling == SIZE_MAX || now_us < host->next_raise_us)
        return;
    /* It doubles, until that has once been too much. */
    ceiling += host->hold_us == FIRST_HOLD_US ? ceiling : 1 + ceiling / 8;
    host->is_rising = ceiling < allowed_connections(host->settings);
    host->ceiling = host->is_rising ? ceiling : SIZE_MAX;
    host->next_raise_us = now_us + RAISE_INTERVAL_US;
    if (!host->is_rising)
        host->hold_us = FIRST_HOLD_US;
}

void ncref_http_host_note_failure(const struct ncref_call *call, bool is_throttled, uint64_t now_us)
{
    struct ncref_http_host *host = call->host;
    host->pressure += is_throttled ? THROTTLE_PRESSURE : 1;
    if (host->pressure <= PRESSURE_LIMIT)
        return;
    host->pressure = PRESSURE_LIMIT;

    /* The attempts that remain are the ones that it has not turned away. */
    size_t borne = ncref_traffic_active(&host->traffic);
    if (borne == 0)
        host->paused_until_us = ncref_max(host->paused_until_us, now_us + OUTAGE_PAUSE_US);
    if (host->ceiling == SIZE_MAX)
        ncref_log(NCREF_LOG_INFO, "%s pushes back; using fewer connections", host->origin);
    host->ceiling = ncref_max(1, ncref_min(host->ceiling, borne));
    if (host->is_rising)
        host->hold_us = ncref_min(2 * host->hold_us, LONGEST_HOLD_US);
    host->is_rising = false;
    host->next_raise_us = now_us + host->hold_us;
    any_throttled = true;
    publish_route(call, now_us);
}

struct ncref_route ncref_http_host_route(const char *location)
{
    struct ncref_path unmeasured = {0};
    ncref_path_init(&unmeasured, strncmp(location, "http:", strlen("http:")) != 0);
    struct ncref_route route = ncref_path_route(&unmeasured, 0);
    struct ncref_url_origin origin = origin_of(location);
    ncref_io_lock();
    const struct ncref_route *published = ncref_map_get(&routes, origin.text);
    if (published)
        route = *published;
    ncref_io_unlock();
    route.connections =
        ncref_min(route.connections, allowed_connections(ncref_host_settings(location)));
    return route;
}

bool ncref_http_hosts_have_pushed_back(void)
{
    return any_throttled;
}

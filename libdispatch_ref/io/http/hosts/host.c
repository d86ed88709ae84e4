#include "io/http/hosts/host.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/map.h"
#include "io/http/wire/loop.h"
#include "io/transfer.h"

#include <stdlib.h>
#include <string.h>

#define ROUTE_AGE_US 20000U

static struct ncref_map hosts;

/* From a location's origin to the struct ncref_route of the host that serves it. Under the io
 * lock. */
static struct ncref_map routes;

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
    host->origin.name = entry->key;
    host->origin.is_secure = strncmp(url, "https", strlen("https")) == 0;
    host->settings = ncref_host_settings(entry->key);
    ncref_queue_init(&host->queue);
    ncref_traffic_init(&host->traffic);
    ncref_path_init(&host->path, host->origin.is_secure);
    ncref_limit_init(&host->limit, host->settings.connections);
    ncref_addresses_init(&host->addresses, entry->key);
    entry->value = host;
    return host;
}

void ncref_http_hosts_forget_calls(void)
{
    for (size_t i = 0; i < hosts.count; i++) {
        struct ncref_http_host *host = hosts.entries[i].value;
        if (!host)
            continue;
        ncref_queue_init(&host->queue);
        ncref_traffic_init(&host->traffic);
        memset(host->origin.loops, 0, sizeof host->origin.loops);
        host->pace.is_looked_up = false;
        host->addresses.is_pending = false;
    }
}

static struct ncref_url_origin origin_of(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    return ncref_url_origin(&url);
}

static void publish_route(struct ncref_http_host *host, const char *location, uint64_t now_us)
{
    struct ncref_url_origin origin = origin_of(location);
    struct ncref_route route =
        ncref_path_route(&host->path, ncref_origin_connections(&host->origin));
    route.connections = ncref_min(route.connections, ncref_limit_connections(&host->limit));
    host->published_us = now_us;
    ncref_io_lock();
    struct ncref_route *kept =
        ncref_map_obtain(&routes, origin.text, strlen(origin.text), sizeof route);
    if (kept)
        *kept = route;
    ncref_io_unlock();
}

void ncref_http_host_note_success(struct ncref_http_host *host, const char *location,
                                  uint64_t now_us)
{
    if (now_us >= host->published_us + ROUTE_AGE_US)
        publish_route(host, location, now_us);
    ncref_limit_note_success(&host->limit, now_us);
}

void ncref_http_host_note_failure(struct ncref_http_host *host, const char *location,
                                  bool is_throttled, uint64_t now_us)
{
    bool was_free = host->limit.ceiling == SIZE_MAX;
    if (!ncref_limit_note_failure(&host->limit, is_throttled, ncref_traffic_active(&host->traffic),
                                  now_us))
        return;
    if (was_free)
        ncref_log(NCREF_LOG_INFO, "%s pushes back; using fewer connections", host->origin.name);
    ncref_loops_hang_up_sooner();
    publish_route(host, location, now_us);
}

struct ncref_route ncref_io_route(const char *location)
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
    size_t allowed = ncref_min(ncref_host_settings(location).connections, ncref_io_connections());
    route.connections = ncref_min(route.connections, allowed);
    return route;
}

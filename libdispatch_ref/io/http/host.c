#include "io/http/host.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/map.h"
#include "base/settings.h"

#include <stdlib.h>
#include <string.h>

/* Scattered failures leave the ceiling alone: it falls when they outweigh successes. */
#define THROTTLE_PRESSURE 3U
#define PRESSURE_LIMIT 6U
#define FIRST_HOLD_US 500000U
#define LONGEST_HOLD_US 16000000U
#define RAISE_INTERVAL_US 200000U
#define OUTAGE_PAUSE_US 50000U
#define FULL_HANDSHAKES 4U

static struct ncref_map hosts;
static struct ncref_link busy_hosts = NCREF_LIST_INIT(busy_hosts);

/* From a location's origin to the host that pushed back on it. Under the io lock. */
static struct ncref_map throttled;
static atomic_bool any_throttled;

static void clear_calls(struct ncref_http_host *host)
{
    host->busy_link = (struct ncref_link){0};
    ncref_list_init(&host->leaders);
    for (int priority = 0; priority < NCREF_PRIORITIES; priority++) {
        ncref_list_init(&host->queues[priority]);
        host->active[priority] = 0;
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
        }
    }
}

void ncref_http_host_enqueue(struct ncref_call *call, bool goes_first)
{
    struct ncref_http_host *host = call->host;
    struct ncref_link *queue = &host->queues[call->priority];
    ncref_list_append(goes_first ? queue->next : queue, &call->link);
    call->state = NCREF_CALL_QUEUED;
    if (!ncref_link_is_listed(&host->busy_link))
        ncref_list_append(&busy_hosts, &host->busy_link);
}

static size_t allowed_connections(struct ncref_host_settings settings)
{
    return ncref_min(settings.connections, ncref_setting(NCREF_SETTING_CONNECTIONS));
}

static size_t connection_limit(const struct ncref_http_host *host)
{
    return ncref_min(host->ceiling, allowed_connections(host->settings));
}

static size_t count_active(const struct ncref_http_host *host)
{
    return host->active[NCREF_DEMAND] + host->active[NCREF_AHEAD];
}

static bool has_room(const struct ncref_http_host *host, enum ncref_priority priority)
{
    /* Until the name is in libcurl's cache, each connection would look it up on its own thread. */
    size_t limit = host->is_looked_up ? connection_limit(host) : 1;
    /* The others wait for a session to resume, which spares them the certificates. */
    if (host->is_secure && !host->is_past_first_handshake)
        limit = ncref_min(limit, FULL_HANDSHAKES);
    size_t kept_for_demands = limit > 1 ? ncref_ceil_div(limit, 32) : 0;
    return count_active(host) < limit &&
           (priority == NCREF_DEMAND || host->active[NCREF_AHEAD] < limit - kept_for_demands);
}

static struct ncref_call *pop(struct ncref_link *queue)
{
    if (ncref_list_is_empty(queue))
        return NULL;
    struct ncref_call *call = NCREF_CONTAINER_OF(queue->next, struct ncref_call, link);
    ncref_list_remove(&call->link);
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
        struct ncref_link *queue = &host->queues[priority];
        if (ncref_list_is_empty(&host->queues[NCREF_DEMAND]) &&
            ncref_list_is_empty(&host->queues[NCREF_AHEAD])) {
            ncref_list_remove(link);
        } else if (now_us < host->paused_until_us) {
            *wake_us = ncref_min(*wake_us, host->paused_until_us);
        } else if (!ncref_list_is_empty(queue) && has_room(host, priority)) {
            return pop(queue);
        }
    }
    return NULL;
}

void ncref_http_host_note_success(struct ncref_http_host *host, uint64_t now_us)
{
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

static struct ncref_url_origin origin_of(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    return ncref_url_origin(&url);
}

static void publish_throttling(const struct ncref_call *call)
{
    struct ncref_url_origin origin = origin_of(call->location);
    ncref_io_lock();
    struct ncref_map_entry *entry = ncref_map_add(&throttled, origin.text, strlen(origin.text));
    if (entry)
        entry->value = call->host;
    ncref_io_unlock();
    any_throttled = true;
}

void ncref_http_host_note_failure(const struct ncref_call *call, bool is_throttled, uint64_t now_us)
{
    struct ncref_http_host *host = call->host;
    host->pressure += is_throttled ? THROTTLE_PRESSURE : 1;
    if (host->pressure <= PRESSURE_LIMIT)
        return;
    host->pressure = PRESSURE_LIMIT;

    /* The attempts that remain are the ones that it has not turned away. */
    size_t borne = count_active(host);
    if (borne == 0)
        host->paused_until_us = ncref_max(host->paused_until_us, now_us + OUTAGE_PAUSE_US);
    if (host->ceiling == SIZE_MAX)
        ncref_log(NCREF_LOG_INFO, "%s pushes back; using fewer connections", host->origin);
    host->ceiling = ncref_max(1, ncref_min(host->ceiling, borne));
    if (host->is_rising)
        host->hold_us = ncref_min(2 * host->hold_us, LONGEST_HOLD_US);
    host->is_rising = false;
    host->next_raise_us = now_us + host->hold_us;
    publish_throttling(call);
}

size_t ncref_http_host_parallelism(const char *location)
{
    const struct ncref_http_host *host = NULL;
    if (any_throttled) {
        struct ncref_url_origin origin = origin_of(location);
        ncref_io_lock();
        host = ncref_map_get(&throttled, origin.text);
        ncref_io_unlock();
    }
    return host ? connection_limit(host) : allowed_connections(ncref_host_settings(location));
}

bool ncref_http_hosts_have_pushed_back(void)
{
    return any_throttled;
}

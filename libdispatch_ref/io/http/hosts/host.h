/* One origin: the calls that wait for it, and how many connections it bears.
 * All but ncref_http_host_route need the network lock. Hosts are never freed. */
#ifndef NCREF_IO_HTTP_HOST_H
#define NCREF_IO_HTTP_HOST_H

#include "base/host_settings.h"
#include "io/http/hosts/addresses.h"
#include "io/http/calls/call.h"
#include "io/http/hosts/path.h"
#include "io/http/hosts/traffic.h"

#include <stdatomic.h>

struct ncref_http_host {
    const char *origin;
    struct ncref_host_settings settings;
    bool is_secure;
    bool may_use_proxy;
    bool is_looked_up;            /* libcurl has its address, or has tried to get it */
    bool is_past_first_handshake; /* it has given a TLS session to resume, or has had its chance */
    bool was_reached;             /* it has accepted a connection */
    bool has_served_data;         /* so it is no login host */
    atomic_bool has_copies;       /* its back ends have shown different versions of one object */
    bool is_gateway;              /* it redirected the last request, or is known to */

    unsigned suffix_refusals; /* how often in a row it has not served "bytes=-N" */

    struct ncref_link busy_link; /* among the hosts with queued or active calls */
    struct ncref_link queues[NCREF_PRIORITIES];
    struct ncref_link leaders; /* see shortcut.h */
    size_t queued[NCREF_PRIORITIES];
    struct ncref_traffic traffic;

    struct ncref_addresses addresses;
    struct ncref_path path;
    uint64_t published_us; /* when its route was last given to those who plan requests */
    int first_socket;
    uint64_t first_socket_us; /* or 0 */

    size_t ceiling;    /* on connections after it pushed back, else SIZE_MAX */
    unsigned pressure; /* rises with failures and falls with successes */
    bool is_rising;
    uint64_t hold_us; /* how long a lowered ceiling stays */
    uint64_t next_raise_us;
    uint64_t paused_until_us;
    uint64_t last_success_us;  /* or 0 */
    uint64_t slowest_reply_us; /* a fading maximum of the time to the first byte */
};

/* The host of a URL made by ncref_url_for_wire. Null without memory. */
struct ncref_http_host *ncref_http_host_for(const char *url);

/* Queues the call at call->host. One that has been tried before goes first. */
void ncref_http_host_enqueue(struct ncref_call *call, bool goes_first);
/* Unqueues a call that may start now. Without one, it may lower *wake_us to when a pause ends. */
struct ncref_call *ncref_http_hosts_next(enum ncref_priority priority, uint64_t now_us,
                                         uint64_t *wake_us);

/* Takes a call that is not active out of whatever list it is in. */
void ncref_http_host_unqueue(struct ncref_call *call);
/* Makes a demand of a call that was read-ahead. */
void ncref_http_host_promote(struct ncref_call *call);

/* Brings the measurements of the busy hosts up to date. */
void ncref_http_hosts_measure(uint64_t now_us);
/* By the settings, and by how it has pushed back. */
size_t ncref_http_host_connection_limit(const struct ncref_http_host *host);

/* Unqueues any call, or returns null. */
struct ncref_call *ncref_http_host_pop(struct ncref_http_host *host);

/* These adjust the number of connections after an attempt at call->host has ended. */
void ncref_http_host_note_success(const struct ncref_call *call, uint64_t now_us);
void ncref_http_host_note_failure(const struct ncref_call *call, bool is_throttled,
                                  uint64_t now_us);

struct ncref_route ncref_http_host_route(const char *location);
bool ncref_http_hosts_have_pushed_back(void);

/* In a forked child: drops the parent's calls and keeps what it has learnt. */
void ncref_http_hosts_forget_calls(void);

#endif

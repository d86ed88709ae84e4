/* A host: one origin, as the scheduler of requests sees it. Each of its parts is written by the one
 * file of that name. All but the route need the network lock. Hosts are never freed. */
#ifndef NCREF_IO_HTTP_HOSTS_HOST_H
#define NCREF_IO_HTTP_HOSTS_HOST_H

#include "base/host_settings.h"
#include "io/http/hosts/addresses.h"
#include "io/http/hosts/limit.h"
#include "io/http/hosts/pace.h"
#include "io/http/hosts/path.h"
#include "io/http/hosts/queue.h"
#include "io/http/hosts/traffic.h"

/* What the parts above have learnt from a host's replies. hosts/ only keeps it for them. */
struct ncref_habits {
    /* calls/shortcut.c */
    bool is_gateway;      /* it redirected the last request, or is known to */
    bool has_served_data; /* so it is no login host */
    /* calls/retry.c */
    struct ncref_error address_failure; /* the latest that made one of its addresses useless */
    /* kinds/ */
    atomic_bool has_copies;   /* its back ends have shown different versions of one object */
    unsigned suffix_refusals; /* how often in a row it has not served "bytes=-N" */
};

struct ncref_http_host {
    struct ncref_origin origin;
    struct ncref_host_settings settings;
    uint64_t published_us; /* when its route was last given to those who plan requests */

    struct ncref_queue queue;
    struct ncref_pace pace;
    struct ncref_traffic traffic;
    struct ncref_path path;
    struct ncref_limit limit;
    struct ncref_addresses addresses;
    struct ncref_habits habits;
};

/* The host of a URL made by ncref_url_for_wire. Null without memory. */
struct ncref_http_host *ncref_http_host_for(const char *url);

/* These adjust the number of connections after an attempt for `location` has ended. */
void ncref_http_host_note_success(struct ncref_http_host *host, const char *location,
                                  uint64_t now_us);
void ncref_http_host_note_failure(struct ncref_http_host *host, const char *location,
                                  bool is_throttled, uint64_t now_us);

/* In a forked child: drops the parent's calls and keeps what it has learnt. */
void ncref_http_hosts_forget_calls(void);

#endif

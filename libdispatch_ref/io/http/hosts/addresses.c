#include "io/http/hosts/addresses.h"

#include "base/thread.h"
#include "io/http/calls/inbox.h"
#include "io/http/calls/network.h"
#include "io/url.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#define FRESH_US 60000000 /* as long as libcurl keeps its own */

static void *look_up(void *argument)
{
    struct ncref_addresses *addresses = argument;
    struct ncref_url url = ncref_url_split(addresses->origin);
    struct ncref_slice host = ncref_url_host_name(&url);
    char name[NI_MAXHOST];
    (void)snprintf(name, sizeof name, "%.*s", (int)host.size, host.start);
    struct addrinfo *found = NULL;
    if (getaddrinfo(name, "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        found = NULL;
    ncref_network_lock();
    addresses->count = 0;
    for (const struct addrinfo *at = found; at && addresses->count < NCREF_MOST_ADDRESSES;
         at = at->ai_next)
        if (at->ai_addrlen <= sizeof *addresses->items)
            memcpy(&addresses->items[addresses->count++], at->ai_addr, at->ai_addrlen);
    addresses->is_pending = false;
    ncref_network_unlock();
    if (found)
        freeaddrinfo(found);
    ncref_inbox_resume();
    return NULL;
}

/* libcurl asks no name server about numbers or localhost. */
static bool has_name(const char *origin)
{
    struct ncref_url url = ncref_url_split(origin);
    struct ncref_slice host = ncref_url_host_name(&url);
    const char *dot = memrchr(host.start, '.', host.size);
    size_t skipped = dot ? (size_t)(dot + 1 - host.start) : 0;
    struct ncref_slice last = {host.start + skipped, host.size - skipped};
    return last.size > 0 && !strchr("[0123456789", last.start[0]) &&
           !ncref_slice_is(last, "localhost");
}

void ncref_addresses_refresh(struct ncref_addresses *addresses, const char *origin, uint64_t now_us)
{
    if (addresses->is_pending ||
        (addresses->asked_us != 0 && now_us < addresses->asked_us + FRESH_US))
        return;
    pthread_t thread;
    addresses->asked_us = now_us;
    addresses->origin = origin;
    addresses->is_pending = has_name(origin) && ncref_thread_start(&thread, look_up, addresses);
    if (addresses->is_pending)
        pthread_detach(thread);
}

static bool is_same(const union ncref_address *a, const union ncref_address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return a->any.sa_family == AF_INET ? a->ipv4.sin_addr.s_addr == b->ipv4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->ipv6.sin6_addr, &b->ipv6.sin6_addr);
}

/* The port stays. */
static void aim(struct curl_sockaddr *offered, const union ncref_address *address)
{
    union ncref_address *changed = (void *)&offered->addr;
    if (offered->family == AF_INET)
        changed->ipv4.sin_addr = address->ipv4.sin_addr;
    else
        changed->ipv6.sin6_addr = address->ipv6.sin6_addr;
}

bool ncref_address_give_up(struct ncref_addresses *addresses, struct ncref_address_choice *choice)
{
    if (!choice->is_made)
        return false;
    choice->is_made = false;
    for (size_t i = addresses->count; i > 0; i--)
        if (is_same(&addresses->items[i - 1], &choice->address))
            addresses->items[i - 1] = addresses->items[--addresses->count];
    return addresses->count > 0;
}

void ncref_address_choose(struct ncref_addresses *addresses, struct ncref_address_choice *choice,
                          struct curl_sockaddr *offered)
{
    /* libcurl tries both families at once, but goes on within one only after a failure. */
    if (choice->is_made && choice->address.any.sa_family != offered->family)
        return;
    (void)ncref_address_give_up(addresses, choice);
    for (size_t tried = 0; tried < addresses->count && !choice->is_made; tried++) {
        choice->address = addresses->items[addresses->next++ % addresses->count];
        choice->is_made = choice->address.any.sa_family == offered->family;
    }
    if (choice->is_made)
        aim(offered, &choice->address);
}

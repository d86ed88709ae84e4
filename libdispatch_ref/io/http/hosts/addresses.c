#include "io/http/hosts/addresses.h"

#include "base/thread.h"
#include "io/http/wire/loop.h"
#include "io/url.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#define FRESH_US 60000000 /* as long as libcurl keeps its own */

void ncref_addresses_init(struct ncref_addresses *addresses, const char *origin)
{
    struct ncref_url url = ncref_url_split(origin);
    struct ncref_slice name = ncref_url_host_name(&url);
    struct ncref_slice last = name;
    for (struct ncref_slice rest = name; memchr(rest.start, '.', rest.size); last = rest)
        (void)ncref_slice_take(&rest, '.');
    /* libcurl asks no name server about numbers or localhost. */
    if (last.size > 0 && !strchr("[0123456789", last.start[0]) &&
        !ncref_slice_is(last, "localhost"))
        addresses->name = name;
}

static bool is_same(const union ncref_address *a, const union ncref_address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return a->any.sa_family == AF_INET ? a->ipv4.sin_addr.s_addr == b->ipv4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->ipv6.sin6_addr, &b->ipv6.sin6_addr);
}

/* Its index, or the count. */
static size_t find(const struct ncref_address_list *list, const union ncref_address *address)
{
    size_t i = 0;
    while (i < list->count && !is_same(&list->items[i].address, address))
        i++;
    return i;
}

static enum ncref_address_health health_of(const struct ncref_address_list *list,
                                           const union ncref_address *address)
{
    size_t i = find(list, address);
    return i < list->count ? list->items[i].health : NCREF_ADDRESS_GOOD;
}

static void set_health(struct ncref_address_list *list, const union ncref_address *address,
                       enum ncref_address_health health)
{
    size_t i = find(list, address);
    if (i == NCREF_MOST_ADDRESSES)
        return;
    list->items[i] = (struct ncref_known_address){*address, health};
    list->count += i == list->count;
}

/* Outside the family `except`, which may be AF_UNSPEC. */
static bool has_good(const struct ncref_address_list *list, sa_family_t except)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].health == NCREF_ADDRESS_GOOD &&
            list->items[i].address.any.sa_family != except)
            return true;
    return false;
}

/* Gives the addresses another chance, except those that are worse than `worst`. */
static void forgive(struct ncref_address_list *list, enum ncref_address_health worst)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].health <= worst)
            list->items[i].health = NCREF_ADDRESS_GOOD;
}

static void *look_up(void *argument)
{
    struct ncref_addresses *addresses = argument;
    char name[NI_MAXHOST];
    (void)snprintf(name, sizeof name, "%.*s", NCREF_SLICE_ARGS(addresses->name));
    struct addrinfo *found = NULL;
    if (getaddrinfo(name, "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        found = NULL;
    struct ncref_address_list fresh = {0};
    ncref_network_lock();
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        union ncref_address address = {0};
        memcpy(&address, at->ai_addr, ncref_min(at->ai_addrlen, sizeof address));
        set_health(&fresh, &address, health_of(&addresses->known, &address));
    }
    addresses->known = fresh;
    addresses->is_pending = false;
    ncref_network_unlock();
    if (found)
        freeaddrinfo(found);
    ncref_loops_wake_first();
    return NULL;
}

void ncref_addresses_refresh(struct ncref_addresses *addresses, uint64_t now_us)
{
    if (addresses->name.size == 0 || addresses->is_pending ||
        (addresses->asked_us != 0 && now_us < addresses->asked_us + FRESH_US))
        return;
    pthread_t thread;
    addresses->asked_us = now_us;
    forgive(&addresses->known, NCREF_ADDRESS_USELESS);
    addresses->is_pending = ncref_thread_start(&thread, look_up, addresses);
    if (addresses->is_pending)
        pthread_detach(thread);
}

bool ncref_addresses_are_awaited(const struct ncref_addresses *addresses)
{
    return addresses->is_pending && addresses->known.count > 0 &&
           !has_good(&addresses->known, AF_UNSPEC);
}

bool ncref_address_is_avoided(const struct ncref_addresses *addresses,
                              const union ncref_address *address)
{
    return health_of(&addresses->known, address) != NCREF_ADDRESS_GOOD;
}

bool ncref_address_avoid(struct ncref_addresses *addresses, const union ncref_address *address,
                         enum ncref_address_health health)
{
    struct ncref_address_list *known = &addresses->known;
    if (addresses->name.size == 0 || address->any.sa_family == 0)
        return false;
    if (health > health_of(known, address))
        set_health(known, address, health);
    if (addresses->is_pending || has_good(known, AF_UNSPEC))
        return true;
    forgive(known, NCREF_ADDRESS_SILENT);
    /* This machine may lack the family that the attempt was left with. */
    return has_good(known, health == NCREF_ADDRESS_USELESS ? AF_UNSPEC : address->any.sa_family);
}

bool ncref_addresses_choose(struct ncref_addresses *addresses, union ncref_address *offered,
                            bool spreads)
{
    const struct ncref_address_list *known = &addresses->known;
    bool is_bad = ncref_address_is_avoided(addresses, offered);
    for (size_t tried = 0; (spreads || is_bad) && tried < known->count; tried++) {
        const struct ncref_known_address *next = &known->items[addresses->next++ % known->count];
        if (next->health != NCREF_ADDRESS_GOOD ||
            next->address.any.sa_family != offered->any.sa_family)
            continue;
        /* The port stays. */
        if (offered->any.sa_family == AF_INET)
            offered->ipv4.sin_addr = next->address.ipv4.sin_addr;
        else
            offered->ipv6.sin6_addr = next->address.ipv6.sin6_addr;
        return true;
    }
    return !is_bad || !has_good(known, AF_UNSPEC);
}

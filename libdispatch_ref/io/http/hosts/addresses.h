/* Spreading a host's connections over its addresses, as object stores ask.
 *
 * libcurl always starts with the first address, and does not tell of the others. So ncref looks the
 * name up too, and changes the address of each new socket. Each function needs the network lock. */
#ifndef NCREF_IO_HTTP_ADDRESSES_H
#define NCREF_IO_HTTP_ADDRESSES_H

#include "io/http/wire/libcurl.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define NCREF_MOST_ADDRESSES 16

union ncref_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* A host's. Starts zeroed. */
struct ncref_addresses {
    const char *origin;
    union ncref_address items[NCREF_MOST_ADDRESSES];
    size_t count;
    size_t next;
    uint64_t asked_us; /* or 0 */
    bool is_pending;
};

/* An attempt's. Starts zeroed. */
struct ncref_address_choice {
    bool is_made;
    union ncref_address address;
};

/* Starts a look-up in the background, unless the last one is recent or the host is a number. */
void ncref_addresses_refresh(struct ncref_addresses *addresses, const char *origin,
                             uint64_t now_us);

/* libcurl is about to connect to `offered`, which this may change. */
void ncref_address_choose(struct ncref_addresses *addresses, struct ncref_address_choice *choice,
                          struct curl_sockaddr *offered);

/* The attempt has got no connection. Gives its address up, and is true if there is another. */
bool ncref_address_give_up(struct ncref_addresses *addresses, struct ncref_address_choice *choice);

#endif

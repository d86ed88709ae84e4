/* Spreading a host's connections over its addresses, as object stores ask, and avoiding bad ones.
 *
 * libcurl always starts with the first address, and does not tell of the others. So ncref looks the
 * name up too, and changes the address of each new socket. Each function needs the network lock. */
#ifndef NCREF_IO_HTTP_HOSTS_ADDRESSES_H
#define NCREF_IO_HTTP_HOSTS_ADDRESSES_H

#include "io/http/wire/sockets.h"
#include "io/slice.h"

#define NCREF_MOST_ADDRESSES 16

enum ncref_address_health {
    NCREF_ADDRESS_GOOD,
    NCREF_ADDRESS_SILENT,  /* avoided for as long as another is good */
    NCREF_ADDRESS_USELESS, /* avoided until the next look-up, as after a wrong certificate */
};

struct ncref_address_list {
    struct ncref_known_address {
        union ncref_address address;
        enum ncref_address_health health;
    } items[NCREF_MOST_ADDRESSES];
    size_t count;
};

struct ncref_addresses {
    struct ncref_slice name; /* empty if there is nothing to look up */
    struct ncref_address_list known;
    size_t next;
    uint64_t asked_us; /* or 0 */
    bool is_pending;
};

/* `origin` must last. */
void ncref_addresses_init(struct ncref_addresses *addresses, const char *origin);
/* Starts a look-up in the background, unless the last one is recent. */
void ncref_addresses_refresh(struct ncref_addresses *addresses, uint64_t now_us);
/* Whether all that are known have failed, and a look-up may yet bring others. */
bool ncref_addresses_are_awaited(const struct ncref_addresses *addresses);

/* libcurl is about to connect to `offered`, which this changes if it is bad, or in any case if it
 * `spreads`. False if only another family of addresses has good ones. */
bool ncref_addresses_choose(struct ncref_addresses *addresses, union ncref_address *offered,
                            bool spreads);
bool ncref_address_is_avoided(const struct ncref_addresses *addresses,
                              const union ncref_address *address);
/* An attempt has failed there. True if another address is worth trying at once, and false if the
 * failure is the whole host's. */
bool ncref_address_avoid(struct ncref_addresses *addresses, const union ncref_address *address,
                         enum ncref_address_health health);

#endif

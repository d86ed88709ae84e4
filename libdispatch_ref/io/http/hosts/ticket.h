/* A ticket: all that hosts/ knows of a call. It waits in a host's queue, and then is part of that
 * host's traffic for as long as an attempt runs. */
#ifndef NCREF_IO_HTTP_HOSTS_TICKET_H
#define NCREF_IO_HTTP_HOSTS_TICKET_H

#include "base/pool.h"
#include "io/http/wire/attempt.h"

struct ncref_ticket {
    /* Set before it is first queued. */
    enum ncref_priority priority;
    uint64_t expected_bytes; /* of the reply, roughly */
    bool is_resumable;       /* a reply that is broken off can go on where it stopped */

    /* Written by queue.c. */
    struct ncref_link queue_link;
    struct ncref_http_host *host; /* where it was last queued */
    bool was_ahead;               /* it was promoted */

    /* Written by pace.c. */
    bool offers_http2; /* in its next attempt */

    /* Written by traffic.c. */
    struct ncref_link traffic_link;
    struct ncref_attempt *attempt; /* or null */
    bool is_connecting;
    uint64_t bytes_before; /* on their way from the host when the request was sent */
    _Atomic uint64_t due;  /* twice the bytes that are still to come, plus the priority */
};

/* Whether its attempt is a demand that did not begin as read-ahead, and for which that should make
 * room. An upload goes the other way, so it needs none. */
static inline bool ncref_ticket_is_unforeseen(const struct ncref_ticket *ticket)
{
    return ticket->priority == NCREF_DEMAND && !ticket->was_ahead &&
           ticket->attempt->request.body_size == 0;
}

#endif

/* The count of one host's active tickets, and of the bytes on their way from it. Each function
 * needs the network lock, unless it says otherwise. */
#ifndef NCREF_IO_HTTP_HOSTS_TRAFFIC_H
#define NCREF_IO_HTTP_HOSTS_TRAFFIC_H

#include "io/http/hosts/ticket.h"

struct ncref_traffic {
    struct ncref_link ahead; /* the tickets of read-ahead */
    size_t active[NCREF_PRIORITIES];
    _Atomic uint64_t due_bytes[NCREF_PRIORITIES];
    size_t unforeseen; /* see ncref_ticket_is_unforeseen */
    size_t on_new_connections;
    size_t connecting; /* of those, the ones whose handshake is not over */
};

void ncref_traffic_init(struct ncref_traffic *traffic);

/* The course of an attempt. The first returns the bytes that it expects. */
uint64_t ncref_traffic_add(struct ncref_traffic *traffic, struct ncref_ticket *ticket,
                           struct ncref_attempt *attempt);
void ncref_traffic_note_connected(struct ncref_traffic *traffic, struct ncref_ticket *ticket);
void ncref_traffic_note_reply(struct ncref_traffic *traffic, struct ncref_ticket *ticket);
/* Needs no lock. */
void ncref_traffic_note_bytes(struct ncref_traffic *traffic, struct ncref_ticket *ticket,
                              size_t count);
/* The ticket is about to become a demand. */
void ncref_traffic_promote(struct ncref_traffic *traffic, struct ncref_ticket *ticket);
void ncref_traffic_remove(struct ncref_traffic *traffic, struct ncref_ticket *ticket);

void ncref_traffic_break_off_ahead(const struct ncref_traffic *traffic, bool only_if_resumable);

static inline size_t ncref_traffic_active(const struct ncref_traffic *traffic)
{
    return traffic->active[NCREF_DEMAND] + traffic->active[NCREF_AHEAD];
}

static inline uint64_t ncref_traffic_due_bytes(const struct ncref_traffic *traffic)
{
    return traffic->due_bytes[NCREF_DEMAND] + traffic->due_bytes[NCREF_AHEAD];
}

#endif

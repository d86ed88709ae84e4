/* Whether a host's next ticket may start, by what its path has shown (path.h) and what is already
 * under way (traffic.h). Each function needs the network lock, unless it says otherwise. */
#ifndef NCREF_IO_HTTP_HOSTS_PACE_H
#define NCREF_IO_HTTP_HOSTS_PACE_H

#include "io/http/hosts/ticket.h"

struct ncref_pace {
    bool is_looked_up;            /* libcurl has the address, or has tried to get it */
    bool was_reached;             /* the host has accepted a connection */
    bool is_past_first_handshake; /* it has had its chance to give a TLS session */
    bool has_failed_http2;        /* a request that offered it has broken */
    int first_socket;
    uint64_t first_socket_us; /* or 0 */

    uint64_t heard_us;         /* the last reply, or the end of the last idle time */
    bool has_replied;          /* since that idle time */
    uint64_t slowest_reply_us; /* a fading maximum of the time to the first byte */
};

/* If not, it may lower *wake_us to when that could change without any event. */
bool ncref_pace_allows(struct ncref_ticket *ticket, uint64_t now_us, uint64_t *wake_us);

/* The course of a ticket's attempt, from when it has been given to a loop. */
void ncref_pace_note_start(struct ncref_ticket *ticket, struct ncref_attempt *attempt);
void ncref_pace_note_socket(const struct ncref_ticket *ticket);
void ncref_pace_note_connected(struct ncref_ticket *ticket);
void ncref_pace_note_reply(struct ncref_ticket *ticket);
void ncref_pace_note_bytes(struct ncref_ticket *ticket, size_t count); /* needs no lock */
/* `has_failed` if it broke or stalled, as against getting any reply or being given up. */
void ncref_pace_note_end(struct ncref_ticket *ticket, bool has_failed);

/* Called often while the host has active tickets. */
void ncref_pace_measure(struct ncref_http_host *host, uint64_t now_us);

#endif

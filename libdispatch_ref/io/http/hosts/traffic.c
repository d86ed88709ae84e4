/* A ticket's loop counts its bytes without the lock, while another thread may promote it. So its
 * bytes and its priority share one atomic word, and each change knows which sum to correct. */
#include "io/http/hosts/traffic.h"

#include "base/checked.h"
#include "io/http/wire/loop.h"

#define MOST_DUE_BYTES (64 * NCREF_GIB) /* so that sums fit */

_Static_assert(NCREF_DEMAND == 0 && NCREF_AHEAD == 1, "a priority is the lowest bit of `due`");

void ncref_traffic_init(struct ncref_traffic *traffic)
{
    *traffic = (struct ncref_traffic){0};
    ncref_list_init(&traffic->ahead);
}

static uint64_t due_bytes(const struct ncref_ticket *ticket)
{
    return ticket->due / 2;
}

/* Only the ticket's loop calls this while the attempt runs. A decrease wraps round. */
static void set_due_bytes(struct ncref_traffic *traffic, struct ncref_ticket *ticket,
                          uint64_t bytes)
{
    uint64_t change = ncref_min(bytes, MOST_DUE_BYTES) - due_bytes(ticket);
    uint64_t priority = atomic_fetch_add(&ticket->due, 2 * change) % 2;
    traffic->due_bytes[priority] += change;
}

uint64_t ncref_traffic_add(struct ncref_traffic *traffic, struct ncref_ticket *ticket,
                           struct ncref_attempt *attempt)
{
    ticket->attempt = attempt;
    ticket->due = ticket->priority;
    set_due_bytes(traffic, ticket, ticket->expected_bytes);
    ticket->is_connecting = attempt->has_no_idle_connection;
    traffic->on_new_connections += ticket->is_connecting;
    traffic->connecting += ticket->is_connecting;
    traffic->unforeseen += ncref_ticket_is_unforeseen(ticket);
    traffic->active[ticket->priority]++;
    if (ticket->priority == NCREF_AHEAD)
        ncref_list_append(&traffic->ahead, &ticket->traffic_link);
    return due_bytes(ticket);
}

void ncref_traffic_note_connected(struct ncref_traffic *traffic, struct ncref_ticket *ticket)
{
    traffic->connecting -= ticket->is_connecting;
    ticket->is_connecting = false;
    ticket->bytes_before = ncref_traffic_due_bytes(traffic) - due_bytes(ticket);
}

void ncref_traffic_note_reply(struct ncref_traffic *traffic, struct ncref_ticket *ticket)
{
    uint64_t length = ticket->attempt->reply.length;
    /* A server that ignores Range announces more than is taken from it. */
    if (length != NCREF_SIZE_UNKNOWN && (length < due_bytes(ticket) || !ticket->is_resumable))
        set_due_bytes(traffic, ticket, length);
}

void ncref_traffic_note_bytes(struct ncref_traffic *traffic, struct ncref_ticket *ticket,
                              size_t count)
{
    uint64_t due = due_bytes(ticket);
    set_due_bytes(traffic, ticket, due - ncref_min(due, count));
}

void ncref_traffic_promote(struct ncref_traffic *traffic, struct ncref_ticket *ticket)
{
    uint64_t bytes = atomic_fetch_sub(&ticket->due, NCREF_AHEAD) / 2;
    traffic->due_bytes[NCREF_AHEAD] -= bytes;
    traffic->due_bytes[NCREF_DEMAND] += bytes;
    traffic->active[NCREF_AHEAD]--;
    traffic->active[NCREF_DEMAND]++;
    ncref_list_remove(&ticket->traffic_link);
}

void ncref_traffic_remove(struct ncref_traffic *traffic, struct ncref_ticket *ticket)
{
    set_due_bytes(traffic, ticket, 0);
    traffic->connecting -= ticket->is_connecting;
    traffic->on_new_connections -= ticket->attempt->has_no_idle_connection;
    traffic->unforeseen -= ncref_ticket_is_unforeseen(ticket);
    traffic->active[ticket->priority]--;
    ncref_list_remove(&ticket->traffic_link);
    ticket->attempt = NULL;
}

void ncref_traffic_break_off_ahead(const struct ncref_traffic *traffic, bool only_if_resumable)
{
    NCREF_LIST_EACH (link, &traffic->ahead) {
        struct ncref_ticket *ticket = NCREF_CONTAINER_OF(link, struct ncref_ticket, traffic_link);
        if (ticket->is_resumable || !only_if_resumable)
            ncref_loops_break_off(ticket->attempt);
    }
}

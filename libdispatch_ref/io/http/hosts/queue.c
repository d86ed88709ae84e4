#include "io/http/hosts/queue.h"

#include "base/checked.h"
#include "io/http/hosts/host.h"

static struct ncref_link busy_hosts = NCREF_LIST_INIT(busy_hosts);

static struct ncref_http_host *host_of(struct ncref_link *link)
{
    return NCREF_CONTAINER_OF(link, struct ncref_http_host, queue.busy_link);
}

void ncref_queue_init(struct ncref_queue *queue)
{
    ncref_list_remove(&queue->busy_link);
    for (int priority = 0; priority < NCREF_PRIORITIES; priority++) {
        ncref_list_init(&queue->tickets[priority]);
        queue->counts[priority] = 0;
    }
}

void ncref_queue_add(struct ncref_http_host *host, struct ncref_ticket *ticket, bool goes_first)
{
    struct ncref_link *tickets = &host->queue.tickets[ticket->priority];
    ncref_list_append(goes_first ? tickets->next : tickets, &ticket->queue_link);
    ticket->host = host;
    host->queue.counts[ticket->priority]++;
    if (!ncref_link_is_listed(&host->queue.busy_link))
        ncref_list_append(&busy_hosts, &host->queue.busy_link);
}

void ncref_queue_remove(struct ncref_ticket *ticket)
{
    if (ncref_link_is_listed(&ticket->queue_link))
        ticket->host->queue.counts[ticket->priority]--;
    ncref_list_remove(&ticket->queue_link);
}

static struct ncref_ticket *first_of(struct ncref_link *tickets)
{
    return NCREF_CONTAINER_OF(tickets->next, struct ncref_ticket, queue_link);
}

static struct ncref_ticket *pop(struct ncref_link *tickets)
{
    if (ncref_list_is_empty(tickets))
        return NULL;
    struct ncref_ticket *ticket = first_of(tickets);
    ncref_queue_remove(ticket);
    return ticket;
}

struct ncref_ticket *ncref_queue_pop(struct ncref_http_host *host)
{
    struct ncref_ticket *ticket = pop(&host->queue.tickets[NCREF_DEMAND]);
    return ticket ? ticket : pop(&host->queue.tickets[NCREF_AHEAD]);
}

void ncref_queue_promote(struct ncref_ticket *ticket)
{
    if (ticket->priority == NCREF_DEMAND)
        return;
    bool is_queued = ncref_link_is_listed(&ticket->queue_link);
    ncref_queue_remove(ticket);
    if (ticket->attempt)
        ncref_traffic_promote(&ticket->host->traffic, ticket);
    ticket->priority = NCREF_DEMAND;
    ticket->was_ahead = true;
    if (is_queued)
        ncref_queue_add(ticket->host, ticket, false);
}

struct ncref_ticket *ncref_queues_next(enum ncref_priority priority, uint64_t now_us,
                                       uint64_t *wake_us)
{
    NCREF_LIST_EACH (link, &busy_hosts) {
        struct ncref_http_host *host = host_of(link);
        const size_t *counts = host->queue.counts;
        bool is_next =
            counts[priority] > 0 && (priority == NCREF_DEMAND || counts[NCREF_DEMAND] == 0);
        if (is_next && ncref_pace_allows(first_of(&host->queue.tickets[priority]), now_us, wake_us))
            return pop(&host->queue.tickets[priority]);
    }
    return NULL;
}

void ncref_queues_measure(uint64_t now_us)
{
    NCREF_LIST_EACH (link, &busy_hosts) {
        struct ncref_http_host *host = host_of(link);
        if (ncref_traffic_active(&host->traffic) > 0)
            ncref_pace_measure(host, now_us);
        else if (host->queue.counts[NCREF_DEMAND] + host->queue.counts[NCREF_AHEAD] == 0)
            ncref_list_remove(link);
    }
}

void ncref_queues_break_off_ahead(void)
{
    NCREF_LIST_EACH (link, &busy_hosts)
        ncref_traffic_break_off_ahead(&host_of(link)->traffic, false);
}

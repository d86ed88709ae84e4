/* The tickets that wait for a host, and the choice of the next one to start. Each function needs
 * the network lock. */
#ifndef NCREF_IO_HTTP_HOSTS_QUEUE_H
#define NCREF_IO_HTTP_HOSTS_QUEUE_H

#include "io/http/hosts/ticket.h"

struct ncref_queue {
    struct ncref_link busy_link; /* among the hosts with queued or active tickets */
    struct ncref_link tickets[NCREF_PRIORITIES];
    size_t counts[NCREF_PRIORITIES];
};

/* The queue is zeroed, or a forked child's copy of its parent's. */
void ncref_queue_init(struct ncref_queue *queue);

void ncref_queue_add(struct ncref_http_host *host, struct ncref_ticket *ticket, bool goes_first);
/* Does nothing to a ticket that is not queued. */
void ncref_queue_remove(struct ncref_ticket *ticket);
/* Removes any ticket, or returns null. */
struct ncref_ticket *ncref_queue_pop(struct ncref_http_host *host);
/* Makes a demand of a ticket that was read-ahead, wherever it is. */
void ncref_queue_promote(struct ncref_ticket *ticket);

/* Removes a ticket that may start now. Without one, it may lower *wake_us to when a pause ends. */
struct ncref_ticket *ncref_queues_next(enum ncref_priority priority, uint64_t now_us,
                                       uint64_t *wake_us);
/* Brings the measurements of the busy hosts up to date. */
void ncref_queues_measure(uint64_t now_us);
/* Breaks off every attempt that nobody waits for. */
void ncref_queues_break_off_ahead(void);

#endif

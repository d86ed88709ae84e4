/* Where HTTP calls are while no attempt runs, and the lock over all that the loops (loop.h) share.
 * The first loop starts with the first call. */
#ifndef NCREF_IO_HTTP_NETWORK_H
#define NCREF_IO_HTTP_NETWORK_H

#include "io/http/calls/call.h"

#define NCREF_NEVER UINT64_MAX

/* Starts the first loop unless it runs. The io lock is not held. */
int ncref_network_start(struct ncref_error *err);

/* It guards calls, hosts and what services remember. It comes before the io lock. A thread may
 * take it again, since libcurl calls back from under it as well as from outside. All that follows
 * needs it. */
void ncref_network_lock(void);
void ncref_network_unlock(void);

/* On a call that is in no list. The first two route it again later. */
void ncref_network_delay(struct ncref_call *call);
void ncref_network_park(struct ncref_call *call);
void ncref_network_deliver(struct ncref_call *call);

/* Someone now waits for the call. */
void ncref_network_promote(struct ncref_call *call);

/* Over all hosts. */
size_t ncref_network_most_connections(void);

/* Routes the calls that are due, and starts those that have room. Returns when to do so again. */
uint64_t ncref_network_schedule(bool reads_inbox, uint64_t now_us);
/* Moves the finished calls to a new list. ncref_network_report ends them, with no lock held. */
void ncref_network_take_finished(struct ncref_link *finished);
void ncref_network_report(struct ncref_link *finished);

#endif

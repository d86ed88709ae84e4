/* Where a call goes when no attempt runs: into a host's queue, into a wait, or to its end.
 * Each function needs the network lock. Those that take a call take one that is in no list. */
#ifndef NCREF_IO_HTTP_CALLS_ROUTE_H
#define NCREF_IO_HTTP_CALLS_ROUTE_H

#include "io/http/calls/call.h"

/* Empties the lists, as a forked child must. */
void ncref_routes_init(void);

/* These send a call to its location, now or at call->retry.due_us. */
void ncref_route_start(struct ncref_call *call);
void ncref_route_later(struct ncref_call *call);
/* Sends the call where its reply has redirected it. */
void ncref_route_redirect(struct ncref_call *call, const char *target);
/* Sends a call that was just unqueued to a shortcut, or has it wait for one. False if neither. */
bool ncref_route_by_shortcut(struct ncref_call *call);
/* Sends on the calls that have waited for this one's shortcut. Without a shortcut they choose
 * another leader, or else each ask for themselves. */
void ncref_route_followers(struct ncref_call *call, bool needs_new_leader);
/* The call has come to the end of its redirects, so those that wait for its login may go on. */
void ncref_route_end_login(const struct ncref_call *call);
void ncref_route_finish(struct ncref_call *call, enum ncref_verdict verdict);

/* Finishes the call wherever it waits, or as soon as its attempt has been broken off. */
void ncref_route_cancel(struct ncref_call *call);
/* Has all calls that are queued for a host ask their services for an address again. */
void ncref_route_away_from(struct ncref_http_host *host);

/* These route the parked calls, and the delayed ones that are due. The second returns when the next
 * one will be. */
void ncref_routes_resume(void);
uint64_t ncref_routes_run_due(uint64_t now_us);
/* Moves the finished calls to a new list. */
void ncref_routes_take_finished(struct ncref_link *list);

#endif

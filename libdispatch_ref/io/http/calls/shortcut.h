/* Shortcuts: where a location's redirects led, such as to a signed URL, so that its other calls go
 * straight there. At a gateway, which is a host that redirects, one call for each location leads
 * the way and the others follow it. Needs the network lock. */
#ifndef NCREF_IO_HTTP_SHORTCUT_H
#define NCREF_IO_HTTP_SHORTCUT_H

#include "io/http/calls/call.h"

/* These two are for a call that is in no list, and return whether they took care of it.
 * The first queues it at its location's shortcut, if there is one that is safe to use. */
bool ncref_shortcut_take(struct ncref_call *call);
/* The second has it wait for its location's leader, or else makes it the leader. */
bool ncref_shortcut_await(struct ncref_call *call);

/* The call's current URL is where its object is. This also releases its followers. */
void ncref_shortcut_remember(struct ncref_call *call);
/* The shortcut that the call took, if any, has failed. */
void ncref_shortcut_forget(const struct ncref_call *call);

/* The call leads no longer. Its followers take a shortcut if there is one. Otherwise they choose
 * another leader, or each ask for themselves. */
void ncref_shortcut_release(struct ncref_call *call, bool needs_new_leader);

#endif

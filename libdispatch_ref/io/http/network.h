/* The one thread that runs all HTTP calls. It starts with the first. */
#ifndef NCREF_IO_HTTP_NETWORK_H
#define NCREF_IO_HTTP_NETWORK_H

#include "io/http/call.h"

/* Starts the thread unless it runs. The io lock is not held. */
int ncref_network_start(struct ncref_error *err);

/* For the network thread, on a call that is in no list. The first two route it again later. */
void ncref_network_delay(struct ncref_call *call);
void ncref_network_park(struct ncref_call *call);
void ncref_network_deliver(struct ncref_call *call);

/* For the network thread: someone now waits for the call. */
void ncref_network_promote(struct ncref_call *call);

#endif

/* The way into calls/: it starts the loops with the first call, and is what they do in each turn.
 */
#ifndef NCREF_IO_HTTP_CALLS_NETWORK_H
#define NCREF_IO_HTTP_CALLS_NETWORK_H

#include "io/http/calls/call.h"

/* Starts the first loop unless it runs. After that, calls go to the inbox. No lock is held. */
int ncref_network_start(struct ncref_error *err);

#endif

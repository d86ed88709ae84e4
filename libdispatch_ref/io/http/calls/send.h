/* Making an attempt for a call, and passing its events on to the call's host and kind.
 * Needs the network lock. */
#ifndef NCREF_IO_HTTP_CALLS_SEND_H
#define NCREF_IO_HTTP_CALLS_SEND_H

#include "io/http/calls/call.h"

/* Hands a call that was just unqueued to a loop, or finishes it with an error. */
void ncref_call_send(struct ncref_call *call, uint64_t now_us);

/* Decides what follows an attempt: the call's end, a redirect, other credentials, or a retry.
 * NCREF_CONTINUE leaves a refusal to be judged there. */
void ncref_call_conclude(struct ncref_call *call, enum ncref_verdict verdict,
                         const struct ncref_reply *reply);

#endif

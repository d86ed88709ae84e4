/* Attempts: single requests on reused libcurl handles. Each function needs the network lock, and
 * those that take a loop run on its thread, unless they say otherwise. */
#ifndef NCREF_IO_HTTP_ATTEMPT_H
#define NCREF_IO_HTTP_ATTEMPT_H

#include "io/http/calls/call.h"
#include "io/http/wire/loop.h"

/* Forgets any earlier handles, which in a forked child are the parent's. */
bool ncref_attempts_init(void);
size_t ncref_attempts_active(void);

/* Hands a call that was just unqueued to a loop, or finishes it with an error. */
void ncref_attempt_start(struct ncref_call *call, uint64_t now_us);

enum ncref_break { NCREF_NO_BREAK, NCREF_BREAK_TO_REQUEUE, NCREF_BREAK_TO_CANCEL };
/* Asks the loop of an active call to end its attempt. */
void ncref_attempt_break_off(struct ncref_call *call, enum ncref_break reason);
/* Sends the loop's new attempts, and breaks off those that are to be. */
void ncref_attempts_obey(struct ncref_loop *loop);

/* These two end attempts and hand their calls to ncref_call_conclude. */
void ncref_attempts_reap(struct ncref_loop *loop);
void ncref_attempts_end_stalled(struct ncref_loop *loop, uint64_t now_us);

/* The thread now works for this attempt, or for none. That time counts for a handshake. It needs
 * no lock. */
void ncref_attempts_meter(struct ncref_loop *loop, struct ncref_attempt *attempt);

/* Puts the calls that nobody waits for back into their queues, while the loops are held. */
void ncref_attempts_requeue_ahead(struct ncref_loop *loop);

#endif

/* Attempts: single requests on reused libcurl handles. For the network thread. */
#ifndef NCREF_IO_HTTP_ATTEMPT_H
#define NCREF_IO_HTTP_ATTEMPT_H

#include "io/http/call.h"
#include "io/http/libcurl.h"

/* Forgets any earlier handles, which in a forked child are the parent's. */
bool ncref_attempts_init(CURLM *multi);
size_t ncref_attempts_active(void);

/* Sends a call that was just unqueued, or finishes it with an error. */
void ncref_attempt_start(struct ncref_call *call, uint64_t now_us);
/* Breaks off the call's attempt and leaves the call in no list. */
void ncref_attempt_drop(struct ncref_call *call);

/* These two end attempts and hand their calls to ncref_call_conclude. */
void ncref_attempts_reap(void);
void ncref_attempts_end_stalled(uint64_t now_us);

/* Puts the calls that nobody waits for back into their queues. */
void ncref_attempts_requeue_ahead(void);

#endif

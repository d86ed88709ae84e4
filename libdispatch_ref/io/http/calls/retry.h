/* How long to wait for a reply, and whether, when and where to retry. Needs the network lock. */
#ifndef NCREF_IO_HTTP_CALLS_RETRY_H
#define NCREF_IO_HTTP_CALLS_RETRY_H

#include "io/http/wire/attempt.h"

struct ncref_call;

/* A call's. The counts start again whenever it makes progress. */
struct ncref_retry {
    bool was_sent;
    uint64_t due_us;           /* while it is delayed */
    uint64_t failing_since_us; /* or 0 */
    unsigned failures;
    unsigned stalls;
    unsigned changes_of_address; /* these are no failures */
};

/* An attempt begins. Waiting for a connection while the host served others was not failing. */
void ncref_retry_note_start(struct ncref_call *call, uint64_t now_us);

/* Whether the attempt has been silent for too long, which is then counted. */
bool ncref_retry_is_stalled(struct ncref_call *call, const struct ncref_attempt *attempt,
                            uint64_t silent_us);

/* For an attempt that got no reply. True if its address is to blame and the host has another, to
 * which the call may go at once. */
bool ncref_retry_at_other_address(struct ncref_call *call, const struct ncref_attempt *attempt,
                                  bool is_permanent);

/* Counts a transient failure and sets due_us, or adds to the error why this was the last. */
bool ncref_retry_schedule(struct ncref_call *call, uint64_t retry_after_s, uint64_t now_us);
/* After that last failure: whether other calls to the host would fare no better. */
bool ncref_retry_shows_host_down(const struct ncref_call *call);

/* Leaves the host alone if a good reply says that it would refuse the next request. */
void ncref_retry_heed_quota(const struct ncref_call *call, const struct ncref_quota *quota);

#endif

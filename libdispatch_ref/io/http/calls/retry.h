/* How long to wait for a reply, and whether and when to try again. */
#ifndef NCREF_IO_HTTP_RETRY_H
#define NCREF_IO_HTTP_RETRY_H

#include "io/http/calls/call.h"

/* How long an attempt that began at `started_us` may be silent. */
uint64_t ncref_retry_patience_us(const struct ncref_call *call, bool is_connected,
                                 uint64_t started_us);

/* An attempt begins. Waiting for a connection while the host served others was not failing. */
void ncref_retry_note_start(struct ncref_call *call, uint64_t now_us);

/* Counts a passing failure and sets call->due_us, or adds to the error why this was the last. */
bool ncref_retry_schedule(struct ncref_call *call, uint64_t retry_after_s, uint64_t now_us);

/* Leaves the host alone if a good reply says that it would refuse the next request. */
void ncref_retry_heed_quota(const struct ncref_call *call, const struct ncref_quota *quota);

#endif

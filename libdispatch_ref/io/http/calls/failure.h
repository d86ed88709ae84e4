/* Which failures may pass, and what to tell the user about each. */
#ifndef NCREF_IO_HTTP_CALLS_FAILURE_H
#define NCREF_IO_HTTP_CALLS_FAILURE_H

#include "io/http/calls/call.h"

/* Each sets the call's error and returns one of the three verdicts of failure. */
enum ncref_verdict ncref_judge_transport(struct ncref_call *call,
                                         const struct ncref_attempt *attempt);
enum ncref_verdict ncref_judge_refusal(struct ncref_call *call, const struct ncref_reply *reply);

#endif

/* What follows an attempt: the call's end, a redirect, other credentials, or a retry. */
#ifndef NCREF_IO_HTTP_CALLS_CONCLUDE_H
#define NCREF_IO_HTTP_CALLS_CONCLUDE_H

#include "io/http/calls/call.h"

/* NCREF_GO_ON leaves a refusal to be judged here. Needs the network lock. */
void ncref_call_conclude(struct ncref_call *call, enum ncref_verdict verdict,
                         const struct ncref_reply *reply);

#endif

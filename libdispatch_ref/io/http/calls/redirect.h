/* Following redirects, and logging in only once. */
#ifndef NCREF_IO_HTTP_REDIRECT_H
#define NCREF_IO_HTTP_REDIRECT_H

#include "io/http/calls/call.h"

/* Queues, parks or finishes a call whose reply redirects to `target`. */
void ncref_redirect_follow(struct ncref_call *call, const char *target);

/* The call has come to the end of its redirects, so those that wait for its login may go on. */
void ncref_redirect_settle(const struct ncref_call *call);

/* In a forked child. */
void ncref_redirects_forget_calls(void);

#endif

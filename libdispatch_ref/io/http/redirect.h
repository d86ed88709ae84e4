/* Following redirects, remembering where they led, and logging in only once. */
#ifndef NCREF_IO_HTTP_REDIRECT_H
#define NCREF_IO_HTTP_REDIRECT_H

#include "io/http/call.h"

/* Queues, parks or finishes a call whose reply redirects to `target`. */
void ncref_redirect_follow(struct ncref_call *call, const char *target);

/* Where the call's location led before, such as a signed URL, if that is safe to reuse. */
const char *ncref_redirect_shortcut(const struct ncref_call *call);
/* The call's current URL has served its object, or has failed to. */
void ncref_redirect_remember(const struct ncref_call *call);
void ncref_redirect_forget(const struct ncref_call *call);

/* The call has come to the end of its redirects, so those that wait for its login may go on. */
void ncref_redirect_settle(const struct ncref_call *call);

/* In a forked child. */
void ncref_redirects_forget_calls(void);

#endif

/* Logging in only once. A burst of calls is redirected to a login host together. One goes on, and
 * the others start over when it has brought the cookie. Needs the network lock. */
#ifndef NCREF_IO_HTTP_CALLS_LOGIN_QUEUE_H
#define NCREF_IO_HTTP_CALLS_LOGIN_QUEUE_H

#include "io/http/calls/call.h"

enum ncref_login_turn {
    NCREF_LOGIN_NONE,       /* the call goes on without regard to others */
    NCREF_LOGIN_LEAD,       /* it goes on, and the others wait for it */
    NCREF_LOGIN_WAIT,       /* until ncref_inbox_resume */
    NCREF_LOGIN_START_OVER, /* another has logged in meanwhile */
    NCREF_LOGIN_FAIL,       /* its error is set */
};

/* What a call that has just been redirected must do. */
enum ncref_login_turn ncref_login_queue_enter(struct ncref_call *call);
/* The call has come to the end of its redirects, so those that wait for its login may go on. */
void ncref_login_queue_leave(const struct ncref_call *call);

/* In a forked child. */
void ncref_login_queue_forget_calls(void);

#endif

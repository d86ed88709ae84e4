/* What other threads hand to the first loop. It is under the io lock, which these functions
 * take unless their name says that it is held. */
#ifndef NCREF_IO_HTTP_INBOX_H
#define NCREF_IO_HTTP_INBOX_H

#include "io/http/calls/call.h"

/* Hands a call to the running thread. */
void ncref_inbox_submit_locked(struct ncref_call *call);
/* Has the parked calls routed again. From any thread. */
void ncref_inbox_resume(void);

/* A batch only, so that the first requests of a burst leave before the last are routed. */
struct ncref_mail {
    size_t count;
    bool should_resume;
    struct {
        struct ncref_call *call; /* a new one, or one with wishes */
        unsigned wishes;
    } items[512];
};

/* For that loop. */
void ncref_inbox_take(struct ncref_mail *mail);
/* False if there is mail. Submitters wake the thread only once this has been true. */
bool ncref_inbox_may_sleep(void);

/* Empties it while no thread runs, as in a forked child. Takes no lock. */
void ncref_inbox_init(void);

#endif

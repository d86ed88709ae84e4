/* What other threads hand to the first loop. It is under the io lock, which these functions
 * take. */
#ifndef NCREF_IO_HTTP_CALLS_INBOX_H
#define NCREF_IO_HTTP_CALLS_INBOX_H

#include "base/list.h"
#include "io/transfer.h"

struct ncref_call;

/* A call's. */
struct ncref_inbox_entry {
    struct ncref_transfer transfer;
    unsigned changes; /* each enum ncref_change that has been asked for */
    struct ncref_link link;
};

/* Hands a call to the running thread. */
void ncref_inbox_submit(struct ncref_call *call);
/* Has the parked calls routed again. From any thread. */
void ncref_inbox_resume(void);

/* A batch only, so that the first requests of a burst leave before the last are routed. */
struct ncref_mail {
    size_t count;
    bool should_resume;
    struct {
        struct ncref_call *call; /* a new one, or one to promote or cancel */
        unsigned changes;
    } items[512];
};

/* For that loop. */
void ncref_inbox_take(struct ncref_mail *mail);
/* False if there is mail. Submitters wake the thread only once this has been true. */
bool ncref_inbox_may_sleep(void);

/* Puts a list of finished calls out of the reach of other threads. */
void ncref_inbox_detach(struct ncref_link *calls);

/* Empties it while no thread runs, as in a forked child. Takes no lock. */
void ncref_inbox_init(void);

#endif

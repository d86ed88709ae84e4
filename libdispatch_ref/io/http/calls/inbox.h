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

/* Gets a new call, or one to promote or cancel. */
typedef void ncref_call_receiver(struct ncref_call *call, unsigned changes, uint64_t now_us);

/* For the first loop. It takes a batch only, so that the first requests of a burst leave before the
 * last are routed. True if the parked calls should be routed again. */
bool ncref_inbox_take(ncref_call_receiver *receive, uint64_t now_us);
/* False unless it is empty. Submitters wake the thread only once this has been true. */
bool ncref_inbox_may_sleep(void);

/* Puts a list of finished calls out of the reach of other threads. */
void ncref_inbox_detach(struct ncref_link *calls);

/* Empties it while no thread runs, as in a forked child. Takes no lock. */
void ncref_inbox_init(void);

#endif

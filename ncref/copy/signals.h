/* Gives a copy time to abort its uploads and give up its lock before a signal ends it. */
#ifndef NCREF_COPY_SIGNALS_H
#define NCREF_COPY_SIGNALS_H

#include <stdatomic.h>

/* From now on SIGHUP, SIGINT and SIGTERM only set the result to their number. The process still
 * ends soon after, and at once at a second Ctrl-C. */
const atomic_int *ncref_signals_defer(void);

/* Ends the process if a signal has been deferred, and defers no more. */
void ncref_signals_deliver(void);

#endif

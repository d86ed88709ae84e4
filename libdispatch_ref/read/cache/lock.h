/* The one lock of read/. It guards the state of every part, for every reader, and is never held
 * while bytes are decoded or copied to a caller. Unless a header says otherwise, the functions of
 * cache/, validate/, fetch/ and ahead/ need it. */
#ifndef NCREF_READ_CACHE_LOCK_H
#define NCREF_READ_CACHE_LOCK_H

#include "base/pool.h"

#include <stdatomic.h>

void ncref_engine_lock(void);
void ncref_engine_unlock(void);

/* Keeps a job until the lock is given up, so that a reply with many chunks wakes the pool once. */
void ncref_engine_defer(struct ncref_job *job, enum ncref_priority priority);
/* One such job, or null, for a thread that is about to wait: that spares waking another. */
struct ncref_job *ncref_engine_take_job(void);

/* A reader's requests and jobs that no read waits for. Closing the reader does. */
struct ncref_background {
    atomic_size_t count;
    bool is_closing;
};

void ncref_background_end(struct ncref_background *background);

#endif

#include "read/cache/lock.h"

#include <pthread.h>
#include <string.h>

/* It is held briefly, so spinning a little is cheaper than sleeping. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static struct ncref_jobs deferred[NCREF_PRIORITIES];

void ncref_engine_lock(void)
{
    pthread_mutex_lock(&lock);
}

void ncref_engine_unlock(void)
{
    struct ncref_jobs demands = deferred[NCREF_DEMAND];
    struct ncref_jobs ahead = deferred[NCREF_AHEAD];
    memset(deferred, 0, sizeof deferred);
    pthread_mutex_unlock(&lock);
    ncref_pool_submit_first(&demands);
    ncref_pool_submit_all(&ahead, NCREF_AHEAD);
}

void ncref_engine_defer(struct ncref_job *job, enum ncref_priority priority)
{
    ncref_jobs_push(&deferred[priority], job);
}

struct ncref_job *ncref_engine_take_job(void)
{
    return ncref_jobs_pop(&deferred[NCREF_DEMAND]);
}

void ncref_background_end(struct ncref_background *background)
{
    if (--background->count == 0 && background->is_closing)
        ncref_pool_notify();
}

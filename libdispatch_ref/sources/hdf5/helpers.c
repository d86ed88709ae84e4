#include "sources/hdf5/helpers.h"

#include "base/buf.h"
#include "base/checked.h"
#include "base/pool.h"
#include "sources/hdf5/protocol.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct ncref_hdf5_helpers {
    sem_t free_cores;
    atomic_size_t early_starts;
    pthread_mutex_t lock;      /* for the rest */
    struct ncref_helper *idle; /* those without a job */
    size_t idle_count;
    size_t idle_capacity;
};

int ncref_hdf5_helpers_new(struct ncref_hdf5_helpers **helpers, struct ncref_error *err)
{
    *helpers = calloc(1, sizeof **helpers);
    if (*helpers == NULL)
        return NCREF_FAIL_MEMORY(err);
    sem_init(&(*helpers)->free_cores, 0, (unsigned)ncref_pool_threads());
    pthread_mutex_init(&(*helpers)->lock, NULL);
    return NC_NOERR;
}

void ncref_hdf5_helpers_free(struct ncref_hdf5_helpers *helpers)
{
    if (helpers == NULL)
        return;
    /* Each takes a millisecond or two to end, which they can do side by side. */
    for (size_t i = 0; i < helpers->idle_count; i++)
        (void)shutdown(helpers->idle[i].channel, SHUT_WR);
    for (size_t i = 0; i < helpers->idle_count; i++)
        (void)ncref_helper_end(&helpers->idle[i], NC_NOERR, NULL);
    sem_destroy(&helpers->free_cores);
    pthread_mutex_destroy(&helpers->lock);
    free(helpers->idle);
    free(helpers);
}

static int start(struct ncref_helper *helper, struct ncref_error *err)
{
    return ncref_helper_start(NCREF_HDF5_HELPER, "libhdf5", helper, err);
}

/* After a failure the state of libhdf5 is in doubt, so that helper is not used again. */
static int keep_or_end(struct ncref_hdf5_helpers *helpers, struct ncref_helper *helper, int status,
                       struct ncref_error *err)
{
    pthread_mutex_lock(&helpers->lock);
    bool is_kept = status == NC_NOERR &&
                   NCREF_RESERVE(helpers->idle, helpers->idle_capacity, helpers->idle_count + 1);
    if (is_kept)
        helpers->idle[helpers->idle_count++] = *helper;
    pthread_mutex_unlock(&helpers->lock);
    return is_kept ? NC_NOERR : ncref_helper_end(helper, status, err);
}

void ncref_hdf5_helper_start_early(struct ncref_hdf5_helpers *helpers)
{
    if (helpers->early_starts++ >= ncref_pool_threads())
        return;
    struct ncref_error unused; /* a file that needs a helper will meet the same failure */
    struct ncref_helper helper;
    int status = start(&helper, &unused);
    (void)keep_or_end(helpers, &helper, status, &unused);
}

void ncref_hdf5_helper_pause(struct ncref_hdf5_helpers *helpers)
{
    sem_post(&helpers->free_cores);
}

void ncref_hdf5_helper_resume(struct ncref_hdf5_helpers *helpers)
{
    (void)TEMP_FAILURE_RETRY(sem_wait(&helpers->free_cores));
}

int ncref_hdf5_helper_acquire(struct ncref_hdf5_helpers *helpers, struct ncref_helper *helper,
                              struct ncref_error *err)
{
    ncref_hdf5_helper_resume(helpers);
    pthread_mutex_lock(&helpers->lock);
    bool has_idle = helpers->idle_count > 0;
    if (has_idle)
        *helper = helpers->idle[--helpers->idle_count];
    pthread_mutex_unlock(&helpers->lock);
    return has_idle ? NC_NOERR : start(helper, err);
}

int ncref_hdf5_helper_release(struct ncref_hdf5_helpers *helpers, struct ncref_helper *helper,
                              int status, struct ncref_error *err)
{
    status = keep_or_end(helpers, helper, status, err);
    ncref_hdf5_helper_pause(helpers);
    return status;
}

#include "scan/parallel.h"

#include "base/checked.h"
#include "base/pool.h"
#include "base/thread.h"
#include "io/io.h"

#define MOST_THREADS 256
#define REMOTE_THREADS 64

struct run {
    ncref_file_task *task;
    void *context;

    pthread_mutex_t lock;
    size_t next;
    size_t end; /* the count, or the lowest index that failed */
    int status;
    struct ncref_error *err;
};

static void *work(void *argument)
{
    struct run *run = argument;
    struct ncref_error err = {0};
    pthread_mutex_lock(&run->lock);
    while (run->next < run->end) {
        size_t index = run->next++;
        pthread_mutex_unlock(&run->lock);
        int status = run->task(run->context, index, &err);
        pthread_mutex_lock(&run->lock);
        if (status != NC_NOERR && index < run->end) {
            run->end = index;
            run->status = status;
            *run->err = err;
        }
    }
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

int ncref_for_each_file(size_t count, bool are_remote, ncref_file_task *task, void *context,
                        struct ncref_error *err)
{
    struct run run = {task, context, PTHREAD_MUTEX_INITIALIZER, 0, count, NC_NOERR, err};
    /* Two a core, so that one reads while the other computes. */
    size_t wanted = 2 * ncref_pool_threads();
    if (are_remote)
        wanted = ncref_max(wanted, ncref_min(REMOTE_THREADS, ncref_io_connections()));
    wanted = ncref_min(ncref_min(wanted, count), MOST_THREADS);
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && ncref_thread_start(&threads[started], work, &run))
        started++;
    (void)work(&run);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    pthread_mutex_destroy(&run.lock);
    return run.status;
}

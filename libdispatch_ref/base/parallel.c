#include "base/parallel.h"

#include "base/checked.h"
#include "base/pool.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <unistd.h>

#define MOST_THREADS 256
#define QUICK_TASK_US 200

struct loop {
    ncref_parallel_task *task;
    void *context;
    atomic_size_t next;
    atomic_size_t done;
    atomic_size_t end; /* the count, or the lowest index that failed */

    pthread_mutex_t lock; /* for lowering `end`, and for these two */
    int status;
    struct ncref_error *err;
};

static void *work(void *argument)
{
    struct loop *loop = argument;
    for (size_t index = loop->next++; index < loop->end; index = loop->next++) {
        struct ncref_error err = {0};
        int status = loop->task(loop->context, index, &err);
        loop->done++;
        if (status == NC_NOERR)
            continue;
        pthread_mutex_lock(&loop->lock);
        if (index < loop->end) {
            loop->end = index;
            loop->status = status;
            *loop->err = err;
        }
        pthread_mutex_unlock(&loop->lock);
    }
    return NULL;
}

int ncref_parallel_for(size_t count, size_t threads, ncref_parallel_task *task, void *context,
                       struct ncref_error *err)
{
    struct loop loop = {task, context, 0, 0, count, PTHREAD_MUTEX_INITIALIZER, NC_NOERR, err};
    size_t wanted = ncref_min(ncref_min(threads, count), MOST_THREADS);
    pthread_t others[MOST_THREADS];
    size_t started = 0;
    /* More threads than cores help only while tasks wait. So none starts while tasks keep ending,
     * and quick ones may all be taken before the last thread would. */
    for (size_t seen = 0; started + 1 < wanted && loop.next + 1 < loop.end;) {
        size_t done = loop.done;
        if (done > seen + 1 && started >= ncref_pool_threads())
            usleep(QUICK_TASK_US);
        else if (ncref_thread_start(&others[started], work, &loop))
            started++;
        else
            break;
        seen = done;
    }
    (void)work(&loop);
    while (started > 0)
        pthread_join(others[--started], NULL);
    pthread_mutex_destroy(&loop.lock);
    return loop.status;
}

struct pool_worker {
    struct ncref_job job;
    struct loop *loop;
    atomic_size_t *running;
};

static void work_on_pool(struct ncref_job *job)
{
    const struct pool_worker *worker = NCREF_CONTAINER_OF(job, struct pool_worker, job);
    (void)work(worker->loop);
    if (atomic_fetch_sub(worker->running, 1) == 1)
        ncref_pool_notify();
}

static bool have_ended(const void *running)
{
    return *(const atomic_size_t *)running == 0;
}

int ncref_parallel_for_on_pool(size_t count, ncref_parallel_task *task, void *context,
                               struct ncref_error *err)
{
    struct loop loop = {task, context, 0, 0, count, PTHREAD_MUTEX_INITIALIZER, NC_NOERR, err};
    size_t wanted = ncref_min(ncref_min(ncref_pool_threads(), count), MOST_THREADS);
    struct pool_worker others[MOST_THREADS];
    struct ncref_jobs jobs = {0};
    atomic_size_t running = 0;
    for (size_t i = 1; i < wanted; i++, running++) {
        others[i] = (struct pool_worker){{.run = work_on_pool}, &loop, &running};
        ncref_jobs_push(&jobs, &others[i].job);
    }
    ncref_pool_submit_all(&jobs, NCREF_DEMAND);
    (void)work(&loop);
    ncref_pool_help_until(have_ended, &running);
    pthread_mutex_destroy(&loop.lock);
    return loop.status;
}

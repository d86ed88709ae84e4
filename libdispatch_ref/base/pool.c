#include "base/pool.h"

#include "base/checked.h"
#include "base/thread.h"

#include <fenv.h>
#include <semaphore.h>

/* A thread that sleeps in ncref_pool_help_until. Each is woken by itself, as dozens may be waiting
 * for different replies. */
struct helper {
    bool (*finished)(const void *argument);
    const void *argument;
    sem_t wake;
    struct helper *next;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t workers_wake;
    struct ncref_jobs queues[NCREF_PRIORITIES];
    size_t workers;
    size_t sleeping_workers;
    struct helper *sleeping_helpers;
};

#define EMPTY_POOL                                                                                 \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .workers_wake = PTHREAD_COND_INITIALIZER                \
    }

static struct pool pool = EMPTY_POOL;

static _Atomic size_t thread_count = 2; /* until the settings are captured */

void ncref_pool_set_threads(size_t count)
{
    thread_count = count;
}

size_t ncref_pool_threads(void)
{
    return thread_count;
}

static void forget_parents_pool(void)
{
    pool = (struct pool)EMPTY_POOL;
}

NCREF_AT_LOAD(NCREF_LAYER_BASE) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_parents_pool);
}

static void append_jobs(struct ncref_jobs *jobs, struct ncref_jobs more)
{
    if (jobs->count > 0)
        jobs->last->next = more.first;
    else
        jobs->first = more.first;
    jobs->last = more.last;
    jobs->count += more.count;
}

void ncref_jobs_push(struct ncref_jobs *jobs, struct ncref_job *job)
{
    job->next = NULL;
    append_jobs(jobs, (struct ncref_jobs){job, job, 1});
}

struct ncref_job *ncref_jobs_pop(struct ncref_jobs *jobs)
{
    if (jobs->count == 0)
        return NULL;
    struct ncref_job *job = jobs->first;
    jobs->first = job->next;
    jobs->count--;
    return job;
}

/* Runs the most urgent job, with the lock given up meanwhile. False if there is none. */
static bool run_one_locked(void)
{
    struct ncref_job *job = ncref_jobs_pop(&pool.queues[NCREF_DEMAND]);
    if (!job)
        job = ncref_jobs_pop(&pool.queues[NCREF_AHEAD]);
    if (!job)
        return false;
    pthread_mutex_unlock(&pool.lock);
    job->run(job);
    pthread_mutex_lock(&pool.lock);
    return true;
}

static void *work(void *unused)
{
    (void)unused;
    fesetenv(FE_DFL_ENV); /* not the traps that a Fortran host may have set */
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        if (run_one_locked())
            continue;
        pool.sleeping_workers++;
        pthread_cond_wait(&pool.workers_wake, &pool.lock);
        pool.sleeping_workers--;
    }
    return NULL;
}

/* A worker that cannot start is no failure: those who wait do its jobs. */
static void start_workers_locked(size_t wanted)
{
    for (; wanted > 0 && pool.workers + 1 < ncref_pool_threads(); wanted--) {
        pthread_t thread;
        if (!ncref_thread_start(&thread, work, NULL))
            return;
        pthread_setname_np(thread, "ncref pool");
        pthread_detach(thread);
        pool.workers++;
    }
}

/* The caller must wake it. Null if none sleeps. */
static struct helper *take_helper_locked(void)
{
    struct helper *helper = pool.sleeping_helpers;
    if (helper)
        pool.sleeping_helpers = helper->next;
    return helper;
}

static void submit(struct ncref_jobs *jobs, struct ncref_jobs *queue, bool goes_first)
{
    if (jobs->count == 0)
        return;
    pthread_mutex_lock(&pool.lock);
    if (goes_first && queue->count > 0) {
        append_jobs(jobs, *queue);
        *queue = *jobs;
    } else {
        append_jobs(queue, *jobs);
    }
    size_t queued = pool.queues[NCREF_DEMAND].count + pool.queues[NCREF_AHEAD].count;
    struct helper *helper = take_helper_locked();
    size_t unserved = queued - (helper != NULL);
    size_t workers_to_wake = ncref_min(unserved, pool.sleeping_workers);
    start_workers_locked(unserved - workers_to_wake);
    pthread_mutex_unlock(&pool.lock);

    if (helper)
        sem_post(&helper->wake);
    for (size_t i = 0; i < workers_to_wake; i++)
        pthread_cond_signal(&pool.workers_wake);
    *jobs = (struct ncref_jobs){0};
}

void ncref_pool_submit_all(struct ncref_jobs *jobs, enum ncref_priority priority)
{
    submit(jobs, &pool.queues[priority], false);
}

void ncref_pool_submit_first(struct ncref_jobs *jobs)
{
    submit(jobs, &pool.queues[NCREF_DEMAND], true);
}

void ncref_pool_submit(struct ncref_job *job, enum ncref_priority priority)
{
    struct ncref_jobs jobs = {0};
    ncref_jobs_push(&jobs, job);
    ncref_pool_submit_all(&jobs, priority);
}

static void sleep_locked(struct helper helper)
{
    sem_init(&helper.wake, 0, 0);
    helper.next = pool.sleeping_helpers;
    pool.sleeping_helpers = &helper;
    pthread_mutex_unlock(&pool.lock);
    while (sem_wait(&helper.wake) != 0) /* a handler of the host's has run */
        continue;
    sem_destroy(&helper.wake);
    pthread_mutex_lock(&pool.lock);
}

void ncref_pool_help_until(bool (*finished)(const void *argument), const void *argument)
{
    pthread_mutex_lock(&pool.lock);
    while (!finished(argument))
        if (!run_one_locked())
            sleep_locked((struct helper){.finished = finished, .argument = argument});
    /* This thread may have been woken for a job that it now leaves behind. */
    if (pool.queues[NCREF_DEMAND].count + pool.queues[NCREF_AHEAD].count > 0) {
        if (pool.sleeping_helpers)
            sem_post(&take_helper_locked()->wake);
        else if (pool.sleeping_workers > 0)
            pthread_cond_signal(&pool.workers_wake);
        else
            start_workers_locked(1);
    }
    pthread_mutex_unlock(&pool.lock);
}

void ncref_pool_notify(void)
{
    struct helper *finished = NULL;
    pthread_mutex_lock(&pool.lock);
    for (struct helper **link = &pool.sleeping_helpers; *link;) {
        struct helper *helper = *link;
        if (helper->finished(helper->argument)) {
            *link = helper->next;
            helper->next = finished;
            finished = helper;
        } else {
            link = &helper->next;
        }
    }
    pthread_mutex_unlock(&pool.lock);
    while (finished) {
        struct helper *helper = finished;
        finished = helper->next; /* it is gone once it wakes */
        sem_post(&helper->wake);
    }
}

#include "write/output/jobs.h"

#include "base/checked.h"
#include "io/countdown.h"

#define MOST_THREADS 256

void ncref_failure_note(struct ncref_failure *failure, int status, const struct ncref_error *err)
{
    if (status == NC_NOERR || atomic_exchange(&failure->has_happened, true))
        return;
    failure->error = *err;
    failure->error.code = status;
    ncref_pool_notify();
}

int ncref_failure_status(const struct ncref_failure *failure, struct ncref_error *err)
{
    if (!failure->has_happened)
        return NC_NOERR;
    *err = failure->error;
    return err->code;
}

struct loop {
    ncref_parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_size_t workers;
    struct ncref_failure failure;
};

struct worker {
    struct ncref_job job;
    struct loop *loop;
};

static void work(struct ncref_job *job)
{
    struct loop *loop = NCREF_CONTAINER_OF(job, struct worker, job)->loop;
    struct ncref_error err;
    for (size_t i; !loop->failure.has_happened && (i = loop->next++) < loop->count;)
        ncref_failure_note(&loop->failure, loop->task(loop->context, i, &err), &err);
    ncref_count_down(&loop->workers);
}

int ncref_jobs_run(size_t count, ncref_parallel_task *task, void *context, struct ncref_error *err)
{
    size_t threads = ncref_max(ncref_min(ncref_min(ncref_pool_threads(), MOST_THREADS), count), 1);
    struct loop loop = {.task = task, .context = context, .count = count, .workers = threads};
    struct worker workers[MOST_THREADS];
    struct ncref_jobs jobs = {0};
    for (size_t i = 0; i < threads; i++) {
        workers[i] = (struct worker){{.run = work}, &loop};
        if (i > 0)
            ncref_jobs_push(&jobs, &workers[i].job);
    }
    ncref_pool_submit_all(&jobs, NCREF_DEMAND);
    work(&workers[0].job);
    ncref_countdown_wait(&loop.workers);
    return ncref_failure_status(&loop.failure, err);
}

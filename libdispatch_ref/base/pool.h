/* The process's one pool for work that needs a core: THREADS - 1 workers, started on first need,
 * and every thread that waits. So with THREADS=1, jobs run only while someone waits.
 * A forked child starts with no workers and no jobs. */
#ifndef NCREF_BASE_POOL_H
#define NCREF_BASE_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* The THREADS setting. Workers that have started stay. */
void ncref_pool_set_threads(size_t count);
size_t ncref_pool_threads(void);

/* Work that someone waits for goes before work that someone may want later. */
enum ncref_priority { NCREF_DEMAND, NCREF_AHEAD, NCREF_PRIORITIES };

/* Lives inside its owner's struct. The pool does not touch it once `run` has started. */
struct ncref_job {
    void (*run)(struct ncref_job *job);
    struct ncref_job *next;
};

/* A queue of jobs. Starts zeroed. */
struct ncref_jobs {
    struct ncref_job *first;
    struct ncref_job *last;
    size_t count;
};

void ncref_jobs_push(struct ncref_jobs *jobs, struct ncref_job *job);
/* The oldest job, or null. */
struct ncref_job *ncref_jobs_pop(struct ncref_jobs *jobs);

/* Neither runs a job itself, so both may be called with locks held. The second empties `jobs`. */
void ncref_pool_submit(struct ncref_job *job, enum ncref_priority priority);
void ncref_pool_submit_all(struct ncref_jobs *jobs, enum ncref_priority priority);
/* The same, before all jobs that wait: for those that free memory which other jobs have filled. */
void ncref_pool_submit_first(struct ncref_jobs *jobs);

/* Runs jobs, or sleeps, until `finished` is true. That is called on any thread under the pool's
 * lock, and may only load atomics. Whoever makes it true then calls ncref_pool_notify. */
void ncref_pool_help_until(bool (*finished)(const void *argument), const void *argument);
void ncref_pool_notify(void);

#endif

#include "write/destination/timer.h"

#include "base/thread.h"
#include "io/io.h"

#include <time.h>

static bool is_stopped_in_time(struct ncref_timer *timer)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t ns = until.tv_nsec + timer->interval_ns;
    until = (struct timespec){until.tv_sec + ns / NCREF_SECOND_NS, ns % NCREF_SECOND_NS};
    return sem_timedwait(&timer->stop, &until) == 0;
}

static void *run(void *argument)
{
    struct ncref_timer *timer = argument;
    while (!is_stopped_in_time(timer)) {
        timer->callback(timer->context);
        if (timer->interval_ns < timer->longest_interval_ns)
            timer->interval_ns += timer->interval_ns / 2;
    }
    return NULL;
}

void ncref_timer_start(struct ncref_timer *timer)
{
    sem_init(&timer->stop, 0, 0);
    timer->runs = ncref_thread_start(&timer->thread, run, timer);
}

void ncref_timer_stop(struct ncref_timer *timer)
{
    if (!timer->runs)
        return;
    sem_post(&timer->stop);
    pthread_join(timer->thread, NULL);
    sem_destroy(&timer->stop);
    timer->runs = false;
}

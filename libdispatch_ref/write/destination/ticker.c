#include "write/destination/ticker.h"

#include "base/thread.h"
#include "io/io.h"

#include <time.h>

static bool is_stopped_in_time(struct ncref_ticker *ticker)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t ns = until.tv_nsec + ticker->interval_ns;
    until = (struct timespec){until.tv_sec + ns / NCREF_SECOND_NS, ns % NCREF_SECOND_NS};
    return sem_timedwait(&ticker->stop, &until) == 0;
}

static void *run(void *argument)
{
    struct ncref_ticker *ticker = argument;
    while (!is_stopped_in_time(ticker)) {
        ticker->chore(ticker->context);
        if (ticker->interval_ns < ticker->longest_interval_ns)
            ticker->interval_ns += ticker->interval_ns / 2;
    }
    return NULL;
}

void ncref_ticker_start(struct ncref_ticker *ticker)
{
    sem_init(&ticker->stop, 0, 0);
    ticker->runs = ncref_thread_start(&ticker->thread, run, ticker);
}

void ncref_ticker_stop(struct ncref_ticker *ticker)
{
    if (!ticker->runs)
        return;
    sem_post(&ticker->stop);
    pthread_join(ticker->thread, NULL);
    sem_destroy(&ticker->stop);
    ticker->runs = false;
}

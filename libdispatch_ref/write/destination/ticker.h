/* A thread that does a chore now and then while a copy runs. */
#ifndef NCREF_WRITE_DESTINATION_TICKER_H
#define NCREF_WRITE_DESTINATION_TICKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* The caller zeroes it and fills the first part. */
struct ncref_ticker {
    void (*chore)(void *context);
    void *context;
    int64_t interval_ns; /* grows by half each time, until it reaches the longest */
    int64_t longest_interval_ns;

    pthread_t thread;
    sem_t stop;
    bool runs;
};

/* If no thread can be started, the chore is never done. */
void ncref_ticker_start(struct ncref_ticker *ticker);
/* Waits for a chore that is under way. Does nothing if the ticker does not run. */
void ncref_ticker_stop(struct ncref_ticker *ticker);

#endif

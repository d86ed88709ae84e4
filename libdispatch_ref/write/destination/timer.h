/* A thread that calls a function now and then while a copy runs. */
#ifndef NCREF_WRITE_DESTINATION_TIMER_H
#define NCREF_WRITE_DESTINATION_TIMER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* The caller zeroes it and fills the first part. */
struct ncref_timer {
    void (*callback)(void *context);
    void *context;
    int64_t interval_ns; /* grows by half each time, until it reaches the longest */
    int64_t longest_interval_ns;

    pthread_t thread;
    sem_t stop;
    bool runs;
};

/* If no thread can be started, the function is never called. */
void ncref_timer_start(struct ncref_timer *timer);
/* Waits for a call that is under way. Does nothing if the timer does not run. */
void ncref_timer_stop(struct ncref_timer *timer);

#endif

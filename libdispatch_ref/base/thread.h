/* Threads inside someone else's process. */
#ifndef NCREF_BASE_THREAD_H
#define NCREF_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a joinable thread that blocks signals, so that the host's handlers run on its own. */
bool ncref_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A monotonic clock. */
uint64_t ncref_now_us(void);
/* The processor time that this thread has used. */
uint64_t ncref_thread_time_us(void);

/* A module with locks or threads calls pthread_atfork from a function marked with its layer's
 * number. fork then takes the locks from the highest layer down, as all other code does. */
#define NCREF_AT_LOAD(layer) __attribute__((constructor(layer)))
#define NCREF_LAYER_BASE 110
#define NCREF_LAYER_IO 120
#define NCREF_LAYER_SOURCES 130
#define NCREF_LAYER_READ 140

#endif

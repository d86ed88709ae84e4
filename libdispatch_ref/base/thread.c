#include "base/thread.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_SINGLE_THREADED __libc_single_threaded
#else
#define IS_SINGLE_THREADED false
#endif

#define EXPECTED_DESCRIPTORS 511

/* Once a process has threads, Linux takes about 10 ms for each doubling of its descriptor table,
 * and a burst of connections would wait for two or three. Until then it costs nothing. */
static void widen_descriptor_table(void)
{
    int any = open("/", O_PATH | O_CLOEXEC);
    if (any < 0)
        return;
    int high = fcntl(any, F_DUPFD_CLOEXEC, EXPECTED_DESCRIPTORS);
    if (high >= 0)
        close(high);
    close(any);
}

bool ncref_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    if (IS_SINGLE_THREADED)
        widen_descriptor_table();
    sigset_t blocked;
    sigset_t callers;
    sigfillset(&blocked);
    /* A fault cannot be deferred, and the host's handler may want to print a backtrace. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return failure == 0;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t ncref_now_us(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t ncref_thread_time_us(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

#include "copy/signals.h"

#include "base/checked.h"
#include "cli/progress.h"

#include <signal.h>
#include <unistd.h>

/* Slurm kills a job 30 seconds after SIGTERM. */
#define GRACE_SECONDS 25

static atomic_int deferred;

static void end_process(int number)
{
    (void)number;
    (void)signal(deferred, SIG_DFL);
    (void)raise(deferred);
}

/* Launchers may send SIGTERM twice, to the process and to its group. */
static void defer(int number)
{
    if (atomic_exchange(&deferred, number) == 0) {
        (void)signal(SIGALRM, end_process);
        alarm(GRACE_SECONDS);
    } else if (number == SIGINT) {
        end_process(number);
    }
}

/* Leaves alone what is ignored, as under nohup. */
static void replace_handlers(void (*from)(int), void (*to)(int))
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < NCREF_COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == from)
            (void)signal(numbers[i], to);
    }
}

const atomic_int *ncref_signals_defer(void)
{
    replace_handlers(SIG_DFL, defer);
    return &deferred;
}

void ncref_signals_deliver(void)
{
    replace_handlers(defer, SIG_DFL);
    if (deferred == 0)
        return;
    ncref_observer_note(&ncref_terminal, "the copy was stopped, and the same command resumes it");
    end_process(deferred);
}

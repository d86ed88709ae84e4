#include "base/keeper.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES (64 * 1024)

/* glibc's other name for clone. Sanitizers take a call by the usual one for a fork. */
int ncref_clone(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

/* The kernel sets the first when the keeper ends, however it does. */
enum state { ENDED, STARTING, WAITING };

struct ncref_keeper {
    int (*spawn)(void *context, pid_t *pid);
    void *context;
    pid_t own_pid;
    pid_t pid;
    int cause;
    int status;
    atomic_int state;
    _Alignas(16) char stack[STACK_BYTES];
};

/* The host's pipes and sockets must end when the host closes them. */
static void close_all_descriptors(void)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, 0, ~0U, 0) == 0)
        return;
#endif
    for (long left = sysconf(_SC_OPEN_MAX); left > 0; left--)
        (void)syscall(SYS_close, left - 1);
}

/* It has the thread-local memory of the thread that started it. So once that thread goes on, this
 * makes only bare system calls that cannot fail. All signals are blocked. */
__attribute__((no_sanitize("address", "thread"))) static int keep(void *argument)
{
    struct ncref_keeper *keeper = argument;
    /* If the host ignores the signal, there would be no status to collect. */
    (void)syscall(SYS_rt_sigaction, SIGCHLD, &(struct sigaction){0}, NULL, _NSIG / 8);
    keeper->cause = keeper->spawn(keeper->context, &keeper->pid);
    close_all_descriptors();
    if (keeper->cause == 0) {
        keeper->state = WAITING;
        (void)syscall(SYS_futex, &keeper->state, FUTEX_WAKE, 1);
        (void)syscall(SYS_wait4, keeper->pid, &keeper->status, 0, NULL);
    }
    return (int)syscall(SYS_exit, 0);
}

/* Valgrind ends a program that asks for such a child. */
static bool is_under_valgrind(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded != NULL && strstr(preloaded, "vgpreload") != NULL;
}

int ncref_keeper_start(int (*spawn)(void *context, pid_t *pid), void *context, pid_t *pid,
                       struct ncref_keeper **keeper)
{
    struct ncref_keeper *made = calloc(1, sizeof *made);
    if (made == NULL)
        return ENOMEM;
    made->spawn = spawn;
    made->context = context;
    made->cause = EAGAIN;
    made->state = STARTING;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    made->own_pid = is_under_valgrind() ? -1
                                        : ncref_clone(keep, made->stack + STACK_BYTES,
                                                      CLONE_VM | CLONE_CHILD_CLEARTID, made, NULL,
                                                      NULL, &made->state);
    while (made->own_pid > 0 && made->state == STARTING)
        (void)syscall(SYS_futex, &made->state, FUTEX_WAIT, STARTING, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (made->own_pid < 0) {
        free(made);
        return spawn(context, pid);
    }
    int cause = made->cause;
    *pid = made->pid;
    if (cause == 0)
        *keeper = made;
    else
        (void)ncref_keeper_end(made);
    return cause;
}

bool ncref_keeper_is_waiting(const struct ncref_keeper *keeper)
{
    return keeper->state == WAITING;
}

int ncref_keeper_end(struct ncref_keeper *keeper)
{
    (void)TEMP_FAILURE_RETRY(waitpid(keeper->own_pid, NULL, (int)__WCLONE));
    int status = keeper->status;
    free(keeper);
    return status;
}

#include "helpers/runtime.h"

#include "base/checked.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define SPARE_BYTES (32 * NCREF_MIB)
#define HANDLER_STACK_BYTES (128 * NCREF_KIB)

/* They are written in advance, since a signal handler can only send them. */
static struct ncref_error crashed;
static struct ncref_error hung;
static struct ncref_error out_of_memory;

/* The seconds that the running call has left, or 0. Ticks stop with the process, so that a job
 * which is suspended for a while is not taken for a hang. */
static volatile sig_atomic_t ticks_left;

static _Noreturn void quit(const struct ncref_error *reason)
{
    struct ncref_error unused;
    (void)ncref_channel_send(NCREF_HELPER_CHANNEL, NCREF_MESSAGE_FAILURE, reason, sizeof *reason,
                             &unused);
    _exit(EXIT_SUCCESS);
}

/* libhdf5 may crash, blame the file or leave something out when an allocation fails. A damaged file
 * can make one fail too, by its size, but then there is still memory to spare. */
static void quit_if_out_of_memory(void)
{
    if (errno != ENOMEM)
        return;
    void *spare =
        mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spare == MAP_FAILED)
        quit(&out_of_memory);
    (void)munmap(spare, SPARE_BYTES);
}

void ncref_helper_begin_call(int timeout_s)
{
    ticks_left = timeout_s > 0 ? timeout_s + 1 : 0;
    errno = 0;
}

void ncref_helper_end_call(void)
{
    ticks_left = 0;
    quit_if_out_of_memory();
}

static void on_crash(int signal_number)
{
    (void)signal_number;
    quit_if_out_of_memory();
    quit(&crashed);
}

/* A helper that is stuck in its library must not outlive the process that started it. */
static void on_tick(int signal_number)
{
    (void)signal_number;
    int saved = errno;
    bool has_lost_parent = poll(&(struct pollfd){.fd = NCREF_HELPER_CHANNEL}, 1, 0) > 0;
    if (has_lost_parent || (ticks_left > 0 && --ticks_left == 0))
        quit(&hung);
    errno = saved;
}

static void watch_library(const char *library)
{
    ncref_error_set(&crashed, NCREF_ECRASHED, NCREF_CRASHED_FORMAT, library);
    ncref_error_set(&hung, NCREF_ECRASHED,
                    "%s hung on it; if the file system is only slow, raise NCREF_RETRY_SECONDS",
                    library);
    ncref_error_set(&out_of_memory, NC_ENOMEM,
                    "%s ran out of memory; raise the limit on memory (ulimit -v)", library);

    static char stack[HANDLER_STACK_BYTES]; /* the crash may be an overflow of the usual one */
    (void)sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < NCREF_COUNT_OF(crashes); i++)
        (void)sigaction(crashes[i],
                        &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, NULL);
    (void)sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART},
                    NULL);
    (void)setitimer(ITIMER_REAL, &(struct itimerval){{.tv_sec = 1}, {.tv_sec = 1}}, NULL);
}

/* The host's pipes and locks must end when the host closes them. Only its stderr is kept. */
static void close_inherited_descriptors(void)
{
    (void)dup2(STDERR_FILENO, STDOUT_FILENO);
    DIR *folder = opendir("/proc/self/fd");
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(folder))
            (void)close(descriptor);
    }
    (void)closedir(folder);
}

_Noreturn void ncref_helper_main(int argc, char **argv, int (*serve)(struct ncref_error *err))
{
    if (argc != 2) {
        (void)fputs("ncref starts this program itself.\n", stderr);
        _exit(EXIT_FAILURE);
    }
    close_inherited_descriptors();
    watch_library(argv[1]);
    struct ncref_error err = {0};
    err.code = serve(&err);
    quit(&err);
}

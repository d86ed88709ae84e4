#include "base/helper.h"

#include "base/installed.h"
#include "base/keeper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The exit status of a program whose libraries could not be loaded. */
#define EXIT_NOT_LOADED 127

static atomic_bool are_hidden;

void ncref_helpers_hide_from_host(void)
{
    are_hidden = true;
}

int ncref_helper_fail_start(int cause, struct ncref_error *err)
{
    const char *limit = cause == EAGAIN                      ? "processes (ulimit -u)"
                        : cause == ENOMEM                    ? "memory (ulimit -v)"
                        : cause == EMFILE || cause == ENFILE ? "open files (ulimit -n)"
                                                             : NULL;
    if (limit == NULL)
        return NCREF_FAIL(err, NCREF_ECHANNEL, "cannot start a helper process: %s",
                          strerror(cause));
    return NCREF_FAIL(err, NC_ENOMEM,
                      "cannot start a helper process: %s; raise the limit on %s, or "
                      "lower NCREF_THREADS",
                      strerror(cause), limit);
}

struct launch {
    char *path;
    const char *library;
    int channel;
};

/* The helper inherits neither the host's signal mask nor its ignored signals. It has a process
 * group of its own, so that a Ctrl-C which the host survives does not end it. Returns an errno. */
static int spawn(void *context, pid_t *pid)
{
    const struct launch *launch = context;
    char *arguments[] = {launch->path, (char *)launch->library, NULL};
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = posix_spawn_file_actions_adddup2(&actions, launch->channel, NCREF_HELPER_CHANNEL);
    if (cause == 0)
        cause = posix_spawn(pid, launch->path, &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

int ncref_helper_start(const char *program, const char *library, struct ncref_helper *helper,
                       struct ncref_error *err)
{
    *helper = (struct ncref_helper){0};
    char path[PATH_MAX];
    if (ncref_installed_path(program, path, err) != NC_NOERR)
        return err->code = NCREF_ECHANNEL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return ncref_helper_fail_start(errno, err);
    pid_t pid = 0;
    struct ncref_keeper *keeper = NULL;
    struct launch launch = {path, library, ends[1]};
    int cause =
        are_hidden ? ncref_keeper_start(spawn, &launch, &pid, &keeper) : spawn(&launch, &pid);
    close(ends[1]);
    if (cause != 0) {
        close(ends[0]);
        return ncref_helper_fail_start(cause, err);
    }
    *helper = (struct ncref_helper){library, pid, ends[0], keeper};
    return NC_NOERR;
}

/* A helper reports its own crashes, since a host that collects all its children leaves no wait
 * status. These are the deaths that it had no time to report. */
static int explain_death(const char *library, int end, struct ncref_error *err)
{
    int cause = WIFSIGNALED(end) ? WTERMSIG(end) : 0;
    if (cause == SIGKILL)
        return NCREF_FAIL(err, NC_ENOMEM,
                          "the helper process for %s was killed, as the system does when "
                          "memory runs out; give the job more memory, or lower NCREF_THREADS",
                          library);
    if (WIFEXITED(end) && WEXITSTATUS(end) == EXIT_NOT_LOADED)
        return NCREF_FAIL(err, NC_ENOMEM,
                          "the helper process could not load %s; it is missing, or the limit on "
                          "memory (ulimit -v) or on open files (ulimit -n) is too low",
                          library);
    if (cause == 0)
        return NCREF_FAIL(err, NCREF_ECRASHED, NCREF_CRASHED_FORMAT, library);
    if (cause == SIGSEGV || cause == SIGABRT) /* before its handlers were set */
        return NCREF_FAIL(err, NC_ENOMEM, "%s could not start; the system may be short of memory",
                          library);
    return NCREF_FAIL(err, NCREF_ECHANNEL, "the helper process for %s was ended from outside: %s",
                      library, strsignal(cause));
}

/* A helper may have said why it ends while a message was on its way to it. */
static int read_last_message(int channel, struct ncref_error *err)
{
    struct ncref_block bytes = {0};
    struct ncref_error failure = {0};
    (void)shutdown(channel, SHUT_WR);
    while (ncref_channel_receive(channel, NULL, &bytes, &failure) == NC_NOERR)
        continue;
    ncref_block_reset(&bytes);
    if (failure.code != NCREF_ECHANNEL)
        *err = failure;
    return failure.code;
}

int ncref_helper_end(struct ncref_helper *helper, int status, struct ncref_error *err)
{
    if (helper->pid == 0)
        return status;
    int end = 0;
    if (status == NCREF_ECHANNEL)
        status = read_last_message(helper->channel, err);
    else if (helper->keeper ? ncref_keeper_is_waiting(helper->keeper)
                            : waitpid(helper->pid, &end, WNOHANG) == 0)
        (void)kill(helper->pid, SIGKILL); /* it may still be loading, or be busy with a job */
    close(helper->channel);
    if (helper->keeper)
        end = ncref_keeper_end(helper->keeper);
    else
        (void)TEMP_FAILURE_RETRY(waitpid(helper->pid, &end, 0));
    helper->pid = 0;
    return status == NCREF_ECHANNEL && end != 0 ? explain_death(helper->library, end, err) : status;
}

/* credential_process: a command of the user's that prints keys. Its output is secret, so no
 * message quotes it. */
#include "base/checked.h"
#include "io/local/errors.h"
#include "io/login/aws.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_TIMEOUT_S 60 /* it may ask the user for a code */

static int spawn(const char *command, int output_fd, pid_t *child)
{
    const char *arguments[] = {"sh", "-c", command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t no_signals; /* this thread blocks them all, and the child would too */
    sigemptyset(&no_signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int number = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (number == 0)
        number = posix_spawn(child, "/bin/sh", &actions, &attributes, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return number;
}

/* False if the output did not end. */
static bool collect(const struct ncref_settings *settings, int fd, struct ncref_buf *output)
{
    uint64_t timeout_s = ncref_max(settings->retry_seconds, LEAST_TIMEOUT_S);
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    while (output->size < NCREF_MIB && !output->failed) {
        char piece[4096];
        int ready = poll(&readable, 1, (int)ncref_min(timeout_s * 1000, INT32_MAX));
        ssize_t size = ready > 0 ? read(fd, piece, sizeof piece) : -1;
        if (size == 0)
            return true;
        if (size > 0)
            ncref_buf_append(output, piece, (size_t)size);
        else if (ready == 0 || errno != EINTR)
            return false;
    }
    return false;
}

static int run(const struct ncref_settings *settings, const char *command, struct ncref_buf *output,
               struct ncref_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return ncref_fail_errno(err, "start it");
    pid_t child = 0;
    int number = spawn(command, ends[1], &child);
    close(ends[1]);
    bool has_ended = number == 0 && collect(settings, ends[0], output);
    close(ends[0]);
    errno = number;
    if (number != 0)
        return ncref_fail_errno(err, "start it");

    if (!has_ended)
        kill(child, SIGKILL);
    int status = 0; /* stays so if the host program collects all children itself */
    (void)waitpid(child, &status, 0);
    if (!has_ended)
        return NCREF_FAIL(err, NCREF_EDENIED, "it did not finish");
    if (status != 0)
        return NCREF_FAIL(err, NCREF_EDENIED, "it failed with status %d; run it by hand to see why",
                          WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return NC_NOERR;
}

static int take_keys(const struct ncref_item *document, struct ncref_credentials *keys,
                     struct ncref_error *err)
{
    if (!ncref_json_member(document, "AccessKeyId"))
        return NCREF_FAIL(err, NCREF_EDENIED,
                          "it did not print JSON with AccessKeyId and SecretAccessKey");
    int64_t version = 0;
    if (!ncref_json_to_int64(ncref_json_member(document, "Version"), &version) || version != 1)
        return NCREF_FAIL(err, NCREF_EDENIED, "its Version is not 1");
    return ncref_credentials_set_from_json(keys, document, err);
}

int ncref_aws_keys_from_process(const struct ncref_settings *settings, const char *command,
                                struct ncref_credentials *keys, struct ncref_error *err)
{
    struct ncref_buf output = {0};
    int status = run(settings, command, &output, err);
    struct ncref_item *document = ncref_parse_secret_json(&output);
    if (status == NC_NOERR)
        status = take_keys(document, keys, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the AWS profile's credential_process");
    ncref_json_free(document);
    ncref_buf_reset(&output);
    return status;
}

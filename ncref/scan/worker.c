#include "scan/worker.h"

#include "scan/channel.h"

#include <errno.h>
#include <hdf5.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_NO_MEMORY 3
#define SPARE_BYTES (32 * NCREF_MIB)

static struct sigaction former_crash_action;

/* libhdf5 may crash, blame the file or leave something out when an allocation fails. A damaged file
 * can make one fail too, by its size, but then there is still memory to spare. */
static bool ran_out_of_memory(void)
{
    if (errno != ENOMEM)
        return false;
    void *spare =
        mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spare != MAP_FAILED)
        (void)munmap(spare, SPARE_BYTES);
    return spare == MAP_FAILED;
}

void ncref_worker_exit_if_out_of_memory(void)
{
    if (ran_out_of_memory())
        _exit(EXIT_NO_MEMORY);
}

static void on_crash(int signal_number)
{
    ncref_worker_exit_if_out_of_memory();
    (void)sigaction(signal_number, &former_crash_action, NULL);
    (void)raise(signal_number);
}

/* After a failure the library's state is in doubt, so the worker ends. */
static _Noreturn void worker_main(const struct ncref_worker_kind *kind, int channel,
                                  const struct ncref_scan_options *options)
{
    struct ncref_error err = {0};
    (void)sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash}, &former_crash_action);
    int status = kind->serve(channel, options, &err);
    struct ncref_error failure = err;
    failure.code = status;
    (void)ncref_channel_send(channel, NCREF_MESSAGE_FAILURE, &failure, sizeof failure, &err);
    _exit(status == NC_ENOMEM ? EXIT_NO_MEMORY : 0);
}

/* Returns the worker's pid, or a negative errno. */
static int fork_worker(const struct ncref_worker_kind *kind, int requests,
                       const struct ncref_scan_options *options)
{
    int channel = ncref_channel_receive_descriptor(requests);
    if (channel < 0)
        return -EMFILE;
    errno = 0;
    pid_t worker = H5open() < 0 && errno == ENOMEM ? -1 : fork();
    if (worker == 0) {
        close(requests);
        worker_main(kind, channel, options);
    }
    int answer = worker > 0 ? worker : -errno;
    close(channel);
    return answer;
}

_Noreturn void ncref_worker_parent_main(int requests, const struct ncref_scan_options *options)
{
    /* libhdf5 takes half a megabyte for each file, which would come from the kernel every time. */
    (void)mallopt(M_MMAP_THRESHOLD, 8 * NCREF_MIB);
    (void)mallopt(M_TRIM_THRESHOLD, 16 * NCREF_MIB);
    (void)signal(SIGCHLD, SIG_DFL); /* were it ignored, no wait would tell how a worker ended */
    struct ncref_block request = {0};
    struct ncref_error err = {0};
    enum ncref_message kind = NCREF_MESSAGE_START;
    while (ncref_channel_receive(requests, &kind, &request, &err) == NC_NOERR) {
        struct ncref_worker worker;
        int answer = 0;
        memcpy(&worker, request.data, sizeof worker);
        if (kind == NCREF_MESSAGE_START)
            answer = fork_worker(worker.kind, requests, options);
        else
            (void)TEMP_FAILURE_RETRY(waitpid(worker.pid, &answer, 0));
        (void)ncref_channel_send(requests, NCREF_MESSAGE_BYTES, &answer, sizeof answer, &err);
    }
    close(requests);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    _exit(0);
}

static int receive_answer(int requests, int *answer, struct ncref_error *err)
{
    struct ncref_block bytes = {0};
    enum ncref_message kind = NCREF_MESSAGE_BYTES;
    int status = ncref_channel_receive(requests, &kind, &bytes, err);
    if (status == NC_NOERR)
        memcpy(answer, bytes.data, sizeof *answer);
    ncref_block_reset(&bytes);
    return status;
}

int ncref_worker_fail_start(int cause, struct ncref_error *err)
{
    const char *limit = cause == EAGAIN   ? "processes (ulimit -u)"
                        : cause == ENOMEM ? "memory (ulimit -v)"
                                          : "open files (ulimit -n)";
    return NCREF_FAIL(err, NC_ENOMEM,
                      "cannot start a helper process: %s; raise the limit on %s, or "
                      "lower NCREF_THREADS",
                      strerror(cause), limit);
}

int ncref_worker_start(int requests, int worker_end, struct ncref_worker *worker,
                       struct ncref_error *err)
{
    int answer = 0;
    NCREF_TRY(ncref_channel_send(requests, NCREF_MESSAGE_START, worker, sizeof *worker, err));
    NCREF_TRY(ncref_channel_send_descriptor(requests, worker_end, err));
    NCREF_TRY(receive_answer(requests, &answer, err));
    if (answer < 0)
        return ncref_worker_fail_start(-answer, err);
    worker->pid = answer;
    return NC_NOERR;
}

int ncref_worker_reap(int requests, struct ncref_worker worker, int status, struct ncref_error *err)
{
    struct ncref_error unused;
    int end = 0;
    if (ncref_channel_send(requests, NCREF_MESSAGE_REAP, &worker, sizeof worker, &unused) !=
            NC_NOERR ||
        receive_answer(requests, &end, &unused) != NC_NOERR || end == 0 || status != NCREF_ECHANNEL)
        return status;
    const char *library = worker.kind->library;
    if (WIFEXITED(end) && WEXITSTATUS(end) == NCREF_WORKER_EXIT_HUNG)
        return NCREF_FAIL(
            err, NCREF_ECRASHED,
            "%s hung on it; if the file system is only slow, raise NCREF_RETRY_SECONDS", library);
    if (WIFEXITED(end) && WEXITSTATUS(end) == EXIT_NO_MEMORY)
        return NCREF_FAIL(err, NC_ENOMEM,
                          "%s ran out of memory; raise the limit on memory (ulimit -v)", library);
    int cause = WIFSIGNALED(end) ? WTERMSIG(end) : 0;
    if (cause == SIGKILL)
        return NCREF_FAIL(err, NC_ENOMEM,
                          "the helper process for %s was killed, as the system does when "
                          "memory runs out; give the job more memory, or lower NCREF_THREADS",
                          library);
    if (cause == 0 || cause == SIGSEGV || cause == SIGBUS || cause == SIGFPE || cause == SIGILL ||
        cause == SIGABRT)
        return NCREF_FAIL(err, NCREF_ECRASHED, "%s crashed on it; the file may be damaged",
                          library);
    return NCREF_FAIL(err, NCREF_ECHANNEL, "the helper process for %s was ended from outside: %s",
                      library, strsignal(cause));
}

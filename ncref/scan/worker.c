#include "scan/worker.h"

#include "refs/json/write.h"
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

static void on_crash(int signal_number)
{
    if (ran_out_of_memory())
        _exit(EXIT_NO_MEMORY);
    (void)sigaction(signal_number, &former_crash_action, NULL);
    (void)raise(signal_number);
}

static int fetch_through_command(void *source, const struct ncref_ranges *ranges,
                                 struct ncref_block *bodies, struct ncref_error *err)
{
    int channel = *(int *)source;
    NCREF_TRY(ncref_channel_send(channel, NCREF_MESSAGE_RANGES, ranges->items,
                                 ranges->count * sizeof *ranges->items, err));
    enum ncref_message kind = NCREF_MESSAGE_BYTES;
    for (size_t i = 0; i < ranges->count; i++)
        NCREF_TRY(ncref_channel_receive(channel, &kind, &bodies[i], err));
    return NC_NOERR;
}

static int send_results(int channel, const struct ncref_store *store, const struct ncref_buf *notes,
                        struct ncref_error *err)
{
    if (notes->size > 0)
        NCREF_TRY(ncref_channel_send(channel, NCREF_MESSAGE_NOTES, notes->data, notes->size, err));
    struct ncref_buf text = {0};
    int status = ncref_json_set_print(store, &text, err);
    if (status == NC_NOERR)
        status = ncref_channel_send(channel, NCREF_MESSAGE_SET, text.data, text.size, err);
    ncref_buf_reset(&text);
    return status;
}

static int do_job(int channel, const struct ncref_block *job,
                  const struct ncref_scan_options *options, struct ncref_error *err)
{
    struct ncref_input input = {.location = (const char *)job->data + sizeof input.identity,
                                .fetch = fetch_through_command,
                                .source = &channel};
    memcpy(&input.identity, job->data, sizeof input.identity);
    struct ncref_store *store = NULL;
    struct ncref_buf notes = {0};
    errno = 0;
    int status = ncref_scan_file(ncref_scan_hdf5, &input, options, &store, &notes, err);
    if (ran_out_of_memory())
        _exit(EXIT_NO_MEMORY);
    if (status == NC_NOERR) {
        status = send_results(channel, store, &notes, err);
        ncref_store_release(store);
    }
    ncref_buf_reset(&notes);
    ncref_input_reset(&input);
    return status;
}

/* After a failure the library's state is in doubt, so the worker ends. */
static _Noreturn void worker_main(int channel, const struct ncref_scan_options *options)
{
    struct ncref_block job = {0};
    struct ncref_error err = {0};
    enum ncref_message kind = NCREF_MESSAGE_JOB;
    (void)sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash}, &former_crash_action);
    int status = NC_NOERR;
    while (status == NC_NOERR) {
        status = ncref_channel_receive(channel, &kind, &job, &err);
        if (status == NC_NOERR)
            status = do_job(channel, &job, options, &err);
    }
    struct ncref_error failure = err;
    failure.code = status;
    (void)ncref_channel_send(channel, NCREF_MESSAGE_FAILURE, &failure, sizeof failure, &err);
    _exit(status == NC_ENOMEM ? EXIT_NO_MEMORY : 0);
}

/* Returns the worker's pid, or a negative errno. */
static int fork_worker(int requests, const struct ncref_scan_options *options)
{
    int channel = ncref_channel_receive_descriptor(requests);
    if (channel < 0)
        return -EMFILE;
    errno = 0;
    pid_t worker = H5open() < 0 && errno == ENOMEM ? -1 : fork();
    if (worker == 0) {
        close(requests);
        worker_main(channel, options);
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
        pid_t worker = 0;
        int answer = 0;
        memcpy(&worker, request.data, sizeof worker);
        if (kind == NCREF_MESSAGE_START)
            answer = fork_worker(requests, options);
        else
            (void)TEMP_FAILURE_RETRY(waitpid(worker, &answer, 0));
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
                      "cannot start a helper process for libhdf5: %s; raise the limit on %s, or "
                      "lower NCREF_THREADS",
                      strerror(cause), limit);
}

int ncref_worker_start(int requests, int worker_end, pid_t *worker, struct ncref_error *err)
{
    int answer = 0;
    NCREF_TRY(ncref_channel_send(requests, NCREF_MESSAGE_START, &(pid_t){0}, sizeof(pid_t), err));
    NCREF_TRY(ncref_channel_send_descriptor(requests, worker_end, err));
    NCREF_TRY(receive_answer(requests, &answer, err));
    if (answer < 0)
        return ncref_worker_fail_start(-answer, err);
    *worker = answer;
    return NC_NOERR;
}

int ncref_worker_reap(int requests, pid_t worker, int status, struct ncref_error *err)
{
    struct ncref_error unused;
    int end = 0;
    if (ncref_channel_send(requests, NCREF_MESSAGE_REAP, &worker, sizeof worker, &unused) !=
            NC_NOERR ||
        receive_answer(requests, &end, &unused) != NC_NOERR || end == 0 || status != NCREF_ECHANNEL)
        return status;
    if (WIFEXITED(end) && WEXITSTATUS(end) == EXIT_NO_MEMORY)
        return NCREF_FAIL(err, NC_ENOMEM,
                          "libhdf5 ran out of memory; raise the limit on memory (ulimit -v)");
    int cause = WIFSIGNALED(end) ? WTERMSIG(end) : 0;
    if (cause == SIGKILL)
        return NCREF_FAIL(err, NC_ENOMEM,
                          "the helper process for libhdf5 was killed, as the system does when "
                          "memory runs out; give the job more memory, or lower NCREF_THREADS");
    if (cause == 0 || cause == SIGSEGV || cause == SIGBUS || cause == SIGFPE || cause == SIGILL ||
        cause == SIGABRT)
        return NCREF_FAIL(err, NC_EHDFERR, "libhdf5 crashed on it; the file may be damaged");
    return NCREF_FAIL(err, NCREF_ECHANNEL,
                      "the helper process for libhdf5 was ended from outside: %s",
                      strsignal(cause));
}

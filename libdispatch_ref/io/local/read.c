/* Requests for local files, served with pread on the pool. Each opens the file anew, so that one
 * that was replaced is noticed and thousands of targets hold no descriptors. */
#include "base/checked.h"
#include "base/log.h"
#include "base/stats.h"
#include "io/local/descriptor.h"
#include "io/local/errors.h"
#include "io/transfer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The pool cannot move a job, so a promotion queues a second one, and the first to run reads.
 * All fields are under the io lock. */
struct local_read {
    struct ncref_transfer transfer;
    struct ncref_request *request; /* null once a job has taken it */
    struct ncref_job ahead_job;
    struct ncref_job demand_job;
    unsigned jobs_left;
    bool is_demanded;
    bool is_cancelled;
};

static struct ncref_identity identity_of(const struct stat *info)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (struct ncref_identity){.size = (uint64_t)info->st_size,
                                   .modified_ns = ncref_nanoseconds(info->st_mtim),
                                   .inode = info->st_ino,
                                   .placed_ns = ncref_nanoseconds(info->st_ctim),
                                   .replied_ns = ncref_nanoseconds(now)};
}

bool ncref_local_identify(const char *path, struct ncref_identity *identity)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return false;
    *identity = identity_of(&info);
    return true;
}

static int identify(int fd, struct ncref_identity *identity, struct ncref_error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return ncref_fail_errno(err, "examine the file");
    if (!S_ISREG(info.st_mode))
        return NCREF_FAIL(err, NCREF_EFETCH, "it is %s, not a regular file",
                          S_ISDIR(info.st_mode) ? "a folder" : "a device, pipe or socket");
    *identity = identity_of(&info);
    return NC_NOERR;
}

/* Extends the body to `size` bytes. `offset` is that of its first byte. */
static int read_up_to(int fd, uint64_t offset, size_t size, struct ncref_request *request)
{
    size_t done = request->body.size;
    NCREF_TRY(ncref_block_resize(&request->body, size, &request->error));
    if (!ncref_read_at(fd, request->body.data + done, size - done, offset + done))
        return errno
                   ? ncref_fail_errno(&request->error, "read the file")
                   : NCREF_FAIL(&request->error, NCREF_EFETCH, "the file shrank while it was read");
    ncref_stats_add(NCREF_COUNT_BYTES_FETCHED, size - done);
    return NC_NOERR;
}

static int read_open_file(int fd, struct ncref_request *request, enum ncref_outcome *outcome)
{
    struct ncref_error *err = &request->error;
    const struct ncref_identity *identity = &request->identity;
    NCREF_TRY(identify(fd, &request->identity, err));
    if (request->unless && ncref_identity_check(request->unless, identity, err) == NC_NOERR) {
        *outcome = NCREF_GOT_UNCHANGED;
        return NC_NOERR;
    }
    NCREF_TRY(ncref_pin_check(request->pin, identity, err));

    size_t size = ncref_min(request->length, identity->size);
    uint64_t offset = request->span == NCREF_SPAN_RANGE ? request->offset : 0;
    if (request->span == NCREF_SPAN_SUFFIX)
        offset = identity->size - size;
    request->body.size = 0;
    /* A file that is declined may be of any size. */
    if (request->span != NCREF_SPAN_WHOLE)
        NCREF_TRY(ncref_request_check_size(request, identity->size, err));
    if (request->accepts) {
        NCREF_TRY(read_up_to(fd, offset, ncref_min(size, NCREF_SNIFFED_BYTES), request));
        if (!request->accepts(request, request->body.size)) {
            *outcome = NCREF_GOT_DECLINED;
            return NC_NOERR;
        }
    }
    NCREF_TRY(ncref_request_check_size(request, identity->size, err));
    NCREF_TRY(read_up_to(fd, offset, size, request));

    struct ncref_identity after;
    NCREF_TRY(identify(fd, &after, err));
    return ncref_identity_check(identity, &after, err);
}

static enum ncref_outcome explain_failed_open(struct ncref_request *request)
{
    struct stat info;
    if (ncref_fail_errno(&request->error, "open the file") != NCREF_EMISSING)
        return NCREF_GOT_ERROR;
    if (lstat(request->location, &info) == 0)
        ncref_error_set(&request->error, NCREF_EMISSING, "it is a symbolic link to nothing");
    else if ((request->flags & NCREF_MAY_BE_ABSENT) && !ncref_pin_get(request->pin, NULL))
        return NCREF_GOT_ABSENT;
    else
        ncref_error_set(&request->error, NCREF_EMISSING, "no such file%s",
                        request->span == NCREF_SPAN_START ? "" : "; " NCREF_TRY_REMAP);
    return NCREF_GOT_ERROR;
}

static enum ncref_outcome read_file(struct ncref_request *request)
{
    ncref_stats_add(NCREF_COUNT_REQUESTS, 1);
    if (ncref_log_enabled(NCREF_LOG_DEBUG))
        ncref_log(NCREF_LOG_DEBUG, "read %s", ncref_request_subject(request).text);
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int fd = open(request->location, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    /* Samba or an NFS server has a lease on the file, and has now been asked to give it up. */
    if (fd < 0 && errno == EWOULDBLOCK)
        fd = (int)TEMP_FAILURE_RETRY(open(request->location, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (fd < 0)
        return explain_failed_open(request);
    enum ncref_outcome outcome = NCREF_GOT_BYTES;
    int status = read_open_file(fd, request, &outcome);
    close(fd);
    return status == NC_NOERR ? outcome : NCREF_GOT_ERROR;
}

static void run(struct local_read *read)
{
    ncref_io_lock();
    struct ncref_request *request = read->request;
    bool is_cancelled = read->is_cancelled;
    bool is_last = --read->jobs_left == 0;
    read->request = NULL;
    if (request)
        request->transfer = NULL;
    ncref_io_unlock();

    if (is_last)
        free(read);
    if (request)
        ncref_request_finish(request, is_cancelled ? NCREF_GOT_CANCELLED : read_file(request));
}

static void run_ahead(struct ncref_job *job)
{
    run(NCREF_CONTAINER_OF(job, struct local_read, ahead_job));
}

static void run_demanded(struct ncref_job *job)
{
    run(NCREF_CONTAINER_OF(job, struct local_read, demand_job));
}

static void change_locked(struct ncref_transfer *transfer, enum ncref_change change)
{
    struct local_read *read = NCREF_CONTAINER_OF(transfer, struct local_read, transfer);
    read->is_cancelled |= change == NCREF_CHANGE_CANCEL;
    if (read->is_demanded)
        return;
    read->is_demanded = true;
    read->jobs_left++;
    ncref_pool_submit(&read->demand_job, NCREF_DEMAND);
}

int ncref_local_submit(struct ncref_request *request)
{
    struct local_read *read = malloc(sizeof *read);
    if (!read)
        return NCREF_FAIL_MEMORY(&request->error);
    enum ncref_priority priority = request->priority;
    *read = (struct local_read){.transfer.change_locked = change_locked,
                                .request = request,
                                .ahead_job.run = run_ahead,
                                .demand_job.run = run_demanded,
                                .jobs_left = 1,
                                .is_demanded = priority == NCREF_DEMAND};
    ncref_io_lock();
    ncref_transfer_attach_locked(&read->transfer, request);
    ncref_io_unlock();
    ncref_pool_submit(priority == NCREF_DEMAND ? &read->demand_job : &read->ahead_job, priority);
    return NC_NOERR;
}

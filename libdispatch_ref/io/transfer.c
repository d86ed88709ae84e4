#include "io/transfer.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/location.h"

#include <inttypes.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned fork_count;

void ncref_io_lock(void)
{
    pthread_mutex_lock(&lock);
}

void ncref_io_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void start_child(void)
{
    fork_count++;
    ncref_io_unlock();
}

NCREF_AT_LOAD(NCREF_LAYER_IO) static void watch_forks(void)
{
    pthread_atfork(ncref_io_lock, ncref_io_unlock, start_child);
}

void ncref_transfer_attach_locked(struct ncref_transfer *transfer, struct ncref_request *request)
{
    transfer->fork_count = fork_count;
    request->transfer = transfer;
}

struct ncref_request_subject ncref_request_subject(const struct ncref_request *request)
{
    char range[64] = "";
    if (request->span == NCREF_SPAN_RANGE && request->length > 0)
        (void)snprintf(range, sizeof range, ", bytes %" PRIu64 "-%" PRIu64, request->offset,
                       request->offset + request->length - 1);
    else if (request->span == NCREF_SPAN_SUFFIX)
        (void)snprintf(range, sizeof range, ", last %" PRIu64 " bytes", request->length);
    struct ncref_request_subject subject;
    (void)snprintf(subject.text, sizeof subject.text, "%s%s",
                   ncref_location_shown(request->location).text, range);
    return subject;
}

int ncref_request_check_size(const struct ncref_request *request, uint64_t size,
                             struct ncref_error *err)
{
    if (request->span == NCREF_SPAN_WHOLE && size > request->length)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "the object is larger than the %" PRIu64 " bytes that it can be",
                          request->length);
    if ((request->span == NCREF_SPAN_RANGE && size < request->offset + request->length) ||
        (request->span == NCREF_SPAN_SUFFIX && size < request->length))
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "the target has only %" PRIu64
                          " bytes, so it is truncated or not the file that was scanned",
                          size);
    return NC_NOERR;
}

void ncref_request_finish(struct ncref_request *request, enum ncref_outcome outcome)
{
    if (outcome == NCREF_GOT_ERROR) {
        ncref_error_prefix(&request->error, "%s", ncref_request_subject(request).text);
    } else {
        request->error.code = NC_NOERR;
        request->error.text[0] = '\0';
    }
    if (outcome != NCREF_GOT_BYTES)
        ncref_block_reset(&request->body);
    request->outcome = outcome;
    request->done(request);
}

static void run_end_job(struct ncref_job *job)
{
    struct ncref_request *request = NCREF_CONTAINER_OF(job, struct ncref_request, job);
    ncref_request_finish(request, request->outcome);
}

struct ncref_job *ncref_request_end_job(struct ncref_request *request, enum ncref_outcome outcome)
{
    request->outcome = outcome;
    request->job.run = run_end_job;
    return &request->job;
}

static void change_request(struct ncref_request *request, enum ncref_change change)
{
    ncref_io_lock();
    struct ncref_transfer *transfer = request->transfer;
    if (transfer && transfer->fork_count == fork_count)
        transfer->change_locked(transfer, change);
    ncref_io_unlock();
}

void ncref_io_promote(struct ncref_request *request)
{
    change_request(request, NCREF_CHANGE_PROMOTE);
}

void ncref_io_cancel(struct ncref_request *request)
{
    change_request(request, NCREF_CHANGE_CANCEL);
}

static _Atomic size_t most_connections = NCREF_DEFAULT_CONNECTIONS;

void ncref_io_set_connections(size_t count)
{
    most_connections = count > 0 ? count : 1;
}

size_t ncref_io_connections(void)
{
    return most_connections;
}

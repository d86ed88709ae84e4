/* Hands requests to the local or the HTTP backend. */
#include "io/io.h"

#include "base/checked.h"
#include "base/settings.h"
#include "base/thread.h"
#include "io/countdown.h"
#include "io/http/hosts/host.h"
#include "io/location.h"
#include "io/transfer.h"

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

static void finish_unsent(struct ncref_job *job)
{
    struct ncref_request *request = NCREF_CONTAINER_OF(job, struct ncref_request, job);
    ncref_request_finish(request, request->error.code ? NCREF_GOT_ERROR : NCREF_GOT_BYTES);
}

/* False if the request already has its result. */
static bool hand_to_backend(struct ncref_request *request)
{
    uint64_t end;
    if (request->span == NCREF_SPAN_RANGE &&
        (!NCREF_ADD_FITS(request->offset, request->length, &end) || end > INT64_MAX)) {
        ncref_error_set(&request->error, NCREF_EBROKEN, "no file is large enough for this range");
        return false;
    }
    if (request->length == 0 && request->span != NCREF_SPAN_WHOLE) { /* HTTP cannot ask for it */
        (void)ncref_block_resize(&request->body, 0, &request->error);
        return false;
    }
    return ncref_location_is_local(request->location) ? ncref_local_submit(request)
                                                      : ncref_http_submit(request);
}

void ncref_io_submit(const struct ncref_settings *settings, struct ncref_request *request)
{
    request->settings = settings;
    request->error.code = NC_NOERR;
    request->identity = (struct ncref_identity){.size = NCREF_SIZE_UNKNOWN};
    if (hand_to_backend(request))
        return;
    request->job.run = finish_unsent;
    ncref_pool_submit(&request->job, NCREF_DEMAND);
}

static void send_wish(struct ncref_request *request, enum ncref_wish wish)
{
    ncref_io_lock();
    struct ncref_transfer *transfer = request->transfer;
    if (transfer && transfer->fork_count == fork_count)
        transfer->wish_locked(transfer, wish);
    ncref_io_unlock();
}

void ncref_io_promote(struct ncref_request *request)
{
    send_wish(request, NCREF_WISH_PROMOTE);
}

void ncref_io_cancel(struct ncref_request *request)
{
    send_wish(request, NCREF_WISH_CANCEL);
}

static void count_down(struct ncref_request *request)
{
    ncref_count_down(request->context);
}

int ncref_io_run(const struct ncref_settings *settings, struct ncref_request *requests,
                 size_t count, struct ncref_error *err)
{
    atomic_size_t remaining = count;
    for (size_t i = 0; i < count; i++) {
        requests[i].done = count_down;
        requests[i].context = &remaining;
        requests[i].priority = NCREF_DEMAND;
        ncref_io_submit(settings, &requests[i]);
    }
    ncref_countdown_wait(&remaining);

    int status = NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        requests[i].context = NULL;
        if (status == NC_NOERR && requests[i].outcome == NCREF_GOT_ERROR) {
            *err = requests[i].error;
            status = err->code;
        }
    }
    return status;
}

int ncref_probe_failure(const struct ncref_request *request, struct ncref_error *err)
{
    *err = request->error;
    if (!(request->flags & NCREF_PROBE))
        return err->code;
    if (!request->is_in_bucket)
        return err->code = NC_ENOTNC;
    return err->code == NCREF_EDENIED || err->code == NCREF_EMISSING ? NC_ENOTNC : err->code;
}

static _Atomic size_t most_connections;

void ncref_io_set_connections(size_t count)
{
    most_connections = count;
}

size_t ncref_io_connections(void)
{
    return most_connections;
}

size_t ncref_io_threads(bool are_remote)
{
    enum { MOST_FOR_REMOTE = 64 };
    size_t threads = 2 * ncref_pool_threads(); /* so that one reads while the other computes */
    return ncref_max(threads, are_remote ? ncref_min(ncref_io_connections(), MOST_FOR_REMOTE) : 0);
}

struct ncref_route ncref_io_route(const char *location)
{
    return ncref_http_host_route(location);
}

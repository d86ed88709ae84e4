/* Hands requests to the local or the HTTP backend. */
#include "io/io.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/cloud/services.h"
#include "io/countdown.h"
#include "io/location.h"
#include "io/transfer.h"

#include <stdlib.h>

/* The first read then has the host's address, a TLS session, and these connections. */
#define EARLY_CONNECTIONS 4
/* libcurl keeps a connection for reuse only after a request. One for a name that is not there gets
 * a short reply, and brings no file back from tape. */
#define NO_SUCH_NAME "/.ncref-connect"

static int submit(struct ncref_request *request)
{
    uint64_t end;
    if (request->span == NCREF_SPAN_RANGE &&
        (!NCREF_ADD_FITS(request->offset, request->length, &end) || end > INT64_MAX))
        return NCREF_FAIL(&request->error, NCREF_EBROKEN, "no file is large enough for this range");
    if (request->length == 0 && request->span != NCREF_SPAN_WHOLE) { /* HTTP cannot ask for it */
        NCREF_TRY(ncref_block_resize(&request->body, 0, &request->error));
        ncref_pool_submit(ncref_request_end_job(request, NCREF_GOT_BYTES), NCREF_DEMAND);
        return NC_NOERR;
    }
    return ncref_location_is_local(request->location)
               ? ncref_local_submit(request)
               : ncref_http_submit(request, ncref_service_for(request->location));
}

void ncref_io_submit(const struct ncref_settings *settings, struct ncref_request *request)
{
    request->settings = settings;
    request->error.code = NC_NOERR;
    request->identity = (struct ncref_identity){.size = NCREF_SIZE_UNKNOWN};
    if (submit(request) != NC_NOERR)
        ncref_pool_submit(ncref_request_end_job(request, NCREF_GOT_ERROR), NCREF_DEMAND);
}

static void count_down(struct ncref_request *request)
{
    ncref_count_down(request->context);
}

void ncref_io_start(const struct ncref_settings *settings, struct ncref_request *request,
                    atomic_size_t *remaining)
{
    request->done = count_down;
    request->context = remaining;
    request->priority = NCREF_DEMAND;
    ncref_io_submit(settings, request);
}

int ncref_io_run(const struct ncref_settings *settings, struct ncref_request *requests,
                 size_t count, struct ncref_error *err)
{
    atomic_size_t remaining = count;
    for (size_t i = 0; i < count; i++)
        ncref_io_start(settings, &requests[i], &remaining);
    ncref_countdown_wait(&remaining);

    int status = NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        requests[i].context = NULL;
        if (status == NC_NOERR && requests[i].outcome == NCREF_GOT_ERROR)
            status = ncref_error_copy(err, &requests[i].error);
    }
    return status;
}

bool ncref_has_waited_long(const struct ncref_settings *settings, uint64_t began_us)
{
    return ncref_now_us() - began_us >= settings->retry_seconds * 1000000 / 2 + 1000000;
}

size_t ncref_io_threads(bool are_remote)
{
    enum { MOST_FOR_REMOTE = 64 };
    size_t threads = 2 * ncref_pool_threads(); /* so that one reads while the other computes */
    return ncref_max(threads, are_remote ? ncref_min(ncref_io_connections(), MOST_FOR_REMOTE) : 0);
}

static void free_request(struct ncref_request *request)
{
    ncref_block_reset(&request->body);
    free(request);
}

void ncref_io_connect_early(const struct ncref_settings *settings, const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    size_t size = (size_t)(url.path.start - location);
    for (int i = 0; i < EARLY_CONNECTIONS && url.scheme != NCREF_SCHEME_NONE && url.path.size > 0;
         i++) {
        struct ncref_request *request = malloc(sizeof *request + size + sizeof NO_SUCH_NAME);
        if (!request)
            return;
        char *name = (char *)(request + 1);
        memcpy(mempcpy(name, location, size), NO_SUCH_NAME, sizeof NO_SUCH_NAME);
        *request = (struct ncref_request){.location = name,
                                          .span = NCREF_SPAN_START,
                                          .length = 1,
                                          .flags = NCREF_PROBE | NCREF_WARM_UP,
                                          .priority = NCREF_AHEAD,
                                          .done = free_request};
        ncref_io_submit(settings, request);
    }
}

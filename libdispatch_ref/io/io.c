/* Hands requests to the local or the HTTP backend. */
#include "io/io.h"

#include "base/checked.h"
#include "base/settings.h"
#include "io/cloud/services.h"
#include "io/countdown.h"
#include "io/http/hosts/host.h"
#include "io/location.h"
#include "io/transfer.h"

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

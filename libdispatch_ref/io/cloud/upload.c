/* Objects that go up in one request. */
#include "base/checked.h"
#include "io/cloud/bucket.h"
#include "io/countdown.h"
#include "io/location.h"

#include <stdlib.h>

#define MAX_PUT_BYTES (5 * NCREF_GIB)

static void on_put(struct ncref_exchange *exchange)
{
    struct ncref_put *put = exchange->context;
    bool must_repeat = ncref_crc_was_declined(exchange);
    if (!must_repeat && exchange->error.code != NC_NOERR)
        put->error = exchange->error;
    ncref_buf_reset(&exchange->answer);
    free(exchange);
    if (must_repeat)
        ncref_pool_submit(&put->job, NCREF_DEMAND);
    else
        put->done(put);
}

static int start_put(struct ncref_put *put)
{
    if (put->size > MAX_PUT_BYTES)
        return NCREF_FAIL(&put->error, NC_EINVAL, "one upload holds at most 5 GiB");
    struct ncref_exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return NCREF_FAIL_MEMORY(&put->error);
    *exchange = (struct ncref_exchange){.call.location = put->location,
                                        .call.action = "write",
                                        .call.method = "PUT",
                                        .call.body = put->size ? put->bytes : "",
                                        .call.body_size = put->size,
                                        .done = on_put,
                                        .context = put};
    int status =
        ncref_checksum_add(exchange, ncref_checksum_for(put->location, false), &put->error);
    if (status == NC_NOERR)
        ncref_cloud_submit(put->settings, exchange);
    else
        free(exchange);
    return status;
}

static void run_put(struct ncref_job *job)
{
    struct ncref_put *put = NCREF_CONTAINER_OF(job, struct ncref_put, job);
    if (start_put(put) == NC_NOERR)
        return;
    ncref_error_prefix(&put->error, "%s: cannot write", ncref_location_shown(put->location).text);
    put->done(put);
}

void ncref_upload_submit(struct ncref_put *put)
{
    put->job.run = run_put;
    ncref_pool_submit(&put->job, NCREF_DEMAND);
}

static void count_down(struct ncref_put *put)
{
    ncref_count_down(put->context);
}

int ncref_upload_run(const struct ncref_settings *settings, const char *location, const void *bytes,
                     size_t size, struct ncref_error *err)
{
    atomic_size_t remaining = 1;
    struct ncref_put put = {.location = location,
                            .bytes = bytes,
                            .size = size,
                            .done = count_down,
                            .context = &remaining,
                            .settings = settings};
    ncref_upload_submit(&put);
    ncref_countdown_wait(&remaining);
    return put.error.code == NC_NOERR ? NC_NOERR : ncref_error_copy(err, &put.error);
}

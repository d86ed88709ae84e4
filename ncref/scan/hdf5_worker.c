#include "scan/hdf5_worker.h"

#include "refs/json/write.h"
#include "scan/channel.h"

#include <errno.h>
#include <string.h>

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
    ncref_worker_exit_if_out_of_memory();
    if (status == NC_NOERR) {
        status = send_results(channel, store, &notes, err);
        ncref_store_release(store);
    }
    ncref_buf_reset(&notes);
    ncref_input_reset(&input);
    return status;
}

static int serve(int channel, const struct ncref_scan_options *options, struct ncref_error *err)
{
    struct ncref_block job = {0};
    enum ncref_message kind = NCREF_MESSAGE_JOB;
    int status = NC_NOERR;
    while (status == NC_NOERR) {
        status = ncref_channel_receive(channel, &kind, &job, err);
        if (status == NC_NOERR)
            status = do_job(channel, &job, options, err);
    }
    ncref_block_reset(&job);
    return status;
}

const struct ncref_worker_kind ncref_hdf5_worker = {.library = "libhdf5", .serve = serve};

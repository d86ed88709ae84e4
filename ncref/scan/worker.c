#include "scan/worker.h"

#include "refs/json/write.h"
#include "scan/channel.h"

#include <errno.h>
#include <hdf5.h>
#include <malloc.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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
    int status = ncref_scan_file(ncref_scan_hdf5, &input, options, &store, &notes, err);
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
    while (ncref_channel_receive(channel, &kind, &job, &err) == NC_NOERR) {
        int status = do_job(channel, &job, options, &err);
        if (status != NC_NOERR) {
            struct ncref_error failure = err;
            failure.code = status;
            (void)ncref_channel_send(channel, NCREF_MESSAGE_FAILURE, &failure, sizeof failure,
                                     &err);
            break;
        }
    }
    _exit(0);
}

_Noreturn void ncref_worker_parent_main(int requests, const struct ncref_scan_options *options)
{
    /* libhdf5 takes half a megabyte for each file, which would come from the kernel every time. */
    (void)mallopt(M_MMAP_THRESHOLD, 8 * NCREF_MIB);
    (void)mallopt(M_TRIM_THRESHOLD, 16 * NCREF_MIB);
    for (int channel; (channel = ncref_channel_receive_descriptor(requests)) >= 0; close(channel)) {
        (void)H5open();
        if (fork() == 0) {
            close(requests);
            worker_main(channel, options);
        }
    }
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    _exit(0);
}

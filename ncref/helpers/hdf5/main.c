/* lib/ncref/hdf5-helper: scans one HDF5 file after another. */
#include "helpers/runtime.h"
#include "scan/hdf5_protocol.h"
#include "scan/scan.h"
#include "sources/zarr/store.h"
#include "write/set/json.h"

#include <malloc.h>
#include <string.h>

static int fetch_through_command(void *source, const struct ncref_ranges *ranges,
                                 struct ncref_block *bodies, struct ncref_error *err)
{
    int channel = *(int *)source;
    NCREF_TRY(ncref_channel_send(channel, NCREF_HDF5_RANGES, ranges->items,
                                 ranges->count * sizeof *ranges->items, err));
    return ncref_channel_receive(channel, NULL, bodies, err);
}

static int send_results(int channel, const struct ncref_store *store, const struct ncref_buf *notes,
                        struct ncref_error *err)
{
    if (notes->size > 0)
        NCREF_TRY(ncref_channel_send(channel, NCREF_HDF5_NOTES, notes->data, notes->size, err));
    struct ncref_buf text = {0};
    int status = ncref_json_set_print(store, &text, err);
    if (status == NC_NOERR)
        status = ncref_channel_send(channel, NCREF_HDF5_SET, text.data, text.size, err);
    ncref_buf_reset(&text);
    return status;
}

static int do_job(int channel, const struct ncref_block *message, struct ncref_error *err)
{
    const struct ncref_hdf5_job *job = (const void *)message->data;
    const char *location = (const char *)(job + 1);
    struct ncref_scan_options options = {location + strlen(location) + 1, job->only_locate};
    struct ncref_input input = {.location = location,
                                .identity = job->identity,
                                .fetch = fetch_through_command,
                                .context = &channel};
    struct ncref_store *store = NULL;
    struct ncref_buf notes = {0};
    NCREF_TRY(ncref_channel_receive(channel, NULL, &input.head, err));
    ncref_helper_begin_call(0);
    int status = ncref_scan_file(ncref_scan_hdf5, &input, &options, &store, &notes, err);
    ncref_helper_end_call();
    if (status == NC_NOERR) {
        status = ncref_channel_send(channel, NCREF_HDF5_SEEN, input.seen.items,
                                    input.seen.count * sizeof *input.seen.items, err);
        if (status == NC_NOERR)
            status = send_results(channel, store, &notes, err);
        ncref_store_release(store);
    }
    ncref_buf_reset(&notes);
    ncref_input_reset(&input);
    return status;
}

static int serve(struct ncref_error *err)
{
    int channel = NCREF_HELPER_CHANNEL;
    struct ncref_block job = {0};
    int kind = NCREF_HDF5_JOB;
    int status = NC_NOERR;
    while (status == NC_NOERR) {
        status = ncref_channel_receive(channel, &kind, &job, err);
        if (status == NC_NOERR)
            status = do_job(channel, &job, err);
    }
    ncref_block_reset(&job);
    return status;
}

int main(int argc, char **argv)
{
    /* libhdf5 takes half a megabyte for each file, which would come from the kernel every time. */
    (void)mallopt(M_MMAP_THRESHOLD, 8 * NCREF_MIB);
    (void)mallopt(M_TRIM_THRESHOLD, 16 * NCREF_MIB);
    ncref_helper_main(argc, argv, serve);
}

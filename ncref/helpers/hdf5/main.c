/* lib/ncref/hdf5-helper: scans one HDF5 file after another, for sources/hdf5/. */
#include "helpers/hdf5/objects.h"
#include "helpers/runtime.h"
#include "sources/hdf5/protocol.h"
#include "sources/scan/wire.h"

#include <malloc.h>
#include <string.h>

static const struct ncref_hdf5_job *job;

static int send_ranges(int kind, const struct ncref_ranges *ranges, struct ncref_error *err)
{
    return ncref_channel_send(NCREF_HELPER_CHANNEL, kind, ranges->items,
                              ranges->count * sizeof *ranges->items, err);
}

static int ask_for_bytes(void *context, const struct ncref_ranges *ranges,
                         struct ncref_block *bytes, struct ncref_error *err)
{
    (void)context;
    NCREF_TRY(send_ranges(NCREF_HDF5_RANGES, ranges, err));
    ncref_helper_end_call();
    int status = ncref_channel_receive(NCREF_HELPER_CHANNEL, NULL, bytes, err);
    ncref_helper_begin_call(job->timeout_s);
    return status;
}

static int send_dataset(const struct ncref_dataset *dataset, struct ncref_error *err)
{
    struct ncref_buf bytes = {0};
    int status = ncref_wire_pack(dataset, &bytes, err);
    if (status == NC_NOERR)
        status = ncref_channel_send(NCREF_HELPER_CHANNEL, NCREF_HDF5_DATASET, bytes.data,
                                    bytes.size, err);
    ncref_buf_reset(&bytes);
    return status;
}

static int scan_job(struct ncref_scan *scan, struct ncref_error *err)
{
    return job->place.kind == NCREF_PLACE_DEFERRED
               ? ncref_hdf5_scan_deferred(scan, &job->place, job->shape, err)
               : ncref_hdf5_scan(scan, err);
}

/* A failure ends the process, so only a success tidies up. */
static int do_job(struct ncref_block *message, struct ncref_error *err)
{
    NCREF_TRY(ncref_channel_receive(NCREF_HELPER_CHANNEL, NULL, message, err));
    job = (const void *)message->data;
    const char *location = (const char *)(job + 1);
    struct ncref_scan_options options = {.drop = location + strlen(location) + 1,
                                         .only_locate = job->only_locate,
                                         .keeps_unfit = job->keeps_unfit,
                                         .is_lazy = job->is_lazy};
    struct ncref_input input = {
        .location = location, .identity.size = job->file_bytes, .fetch = ask_for_bytes};
    NCREF_TRY(ncref_channel_receive(NCREF_HELPER_CHANNEL, NULL, &input.head, err));

    struct ncref_dataset *dataset = NULL;
    ncref_helper_begin_call(job->timeout_s);
    int status = ncref_scan_run(scan_job, &input, &options, &dataset, err);
    ncref_helper_end_call();
    NCREF_TRY(status);
    ncref_ranges_merge(&input.seen, 0);
    NCREF_TRY(send_ranges(NCREF_HDF5_SEEN, &input.seen, err));
    NCREF_TRY(send_dataset(dataset, err));
    ncref_dataset_free(dataset);
    ncref_input_reset(&input);
    return NC_NOERR;
}

static int serve(struct ncref_error *err)
{
    (void)H5open(); /* while the first job's bytes are on their way */
    for (struct ncref_block message = {0};;)
        NCREF_TRY(do_job(&message, err));
}

int main(int argc, char **argv)
{
    /* libhdf5 takes half a megabyte for each file, which would come from the kernel every time. */
    (void)mallopt(M_MMAP_THRESHOLD, 8 * NCREF_MIB);
    (void)mallopt(M_TRIM_THRESHOLD, 16 * NCREF_MIB);
    ncref_helper_main(argc, argv, serve);
}

/* netCDF-4 and plain HDF5. A helper process scans the file, and this side fetches for it. */
#include "sources/source.h"

#include "io/location.h"
#include "sources/hdf5/helpers.h"
#include "sources/hdf5/kept.h"
#include "sources/hdf5/protocol.h"
#include "sources/scan/scan.h"
#include "sources/scan/wire.h"

#include <string.h>

#define SIGNATURE "\x89HDF\r\n\x1a\n"
#define SIGNATURE_BYTES (sizeof SIGNATURE - 1)
#define LEAST_USER_BLOCK_BYTES 512
/* A helper that works asks for bytes all the time. One that is silent for RETRY_SECONDS, and at
 * least this long, has hung. */
#define LEAST_TIMEOUT_S 12

struct job {
    struct ncref_hdf5_job request;
    struct ncref_input *input;
    const struct ncref_scan_options *options;
    struct ncref_hdf5_helpers *helpers;
    struct ncref_helper helper;
    struct ncref_block message; /* the last from the helper */
};

static struct ncref_ranges ranges_in(struct ncref_block *message)
{
    struct ncref_ranges ranges = {.items = (struct ncref_range *)(void *)message->data,
                                  .count = message->size / sizeof *ranges.items};
    ncref_ranges_merge(&ranges, 0);
    return ranges;
}

/* The bytes are kept on this side too, for the fingerprint. */
static int serve_ranges(struct job *job, struct ncref_error *err)
{
    struct ncref_ranges ranges = ranges_in(&job->message);
    ncref_input_trim(job->input);
    bool waits = false;
    for (size_t i = 0; i < ranges.count; i++)
        waits |= !ncref_input_has_ready(job->input, ranges.items[i]);
    if (waits)
        ncref_hdf5_helper_pause(job->helpers);
    int status = ncref_input_load(job->input, &ranges, err);
    if (waits)
        ncref_hdf5_helper_resume(job->helpers);

    struct ncref_block bytes = {0};
    if (status == NC_NOERR)
        status = ncref_input_copy(job->input, &ranges, &bytes, err);
    if (status == NC_NOERR)
        status =
            ncref_channel_send(job->helper.channel, NCREF_HDF5_BYTES, bytes.data, bytes.size, err);
    ncref_block_reset(&bytes);
    return status;
}

static int send_job(struct job *job, struct ncref_error *err)
{
    const struct ncref_input *input = job->input;
    int channel = job->helper.channel;
    job->request.file_bytes = input->identity.size;
    job->request.only_locate = job->options->only_locate;
    job->request.keeps_unfit = job->options->keeps_unfit;
    job->request.is_lazy = job->options->is_lazy;
    struct ncref_buf bytes = {0};
    ncref_buf_append(&bytes, &job->request, sizeof job->request);
    ncref_buf_append(&bytes, input->location, strlen(input->location) + 1);
    ncref_buf_puts(&bytes, job->options->drop != NULL ? job->options->drop : "");
    int status = bytes.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_channel_send(channel, NCREF_HDF5_JOB, bytes.data, bytes.size + 1, err);
    ncref_buf_reset(&bytes);
    NCREF_TRY(status);
    /* A longer head was fetched for the data in it, which the helper does not need. */
    size_t most =
        ncref_location_is_local(input->location) ? NCREF_LOCAL_HEAD_BYTES : NCREF_REMOTE_HEAD_BYTES;
    return ncref_channel_send(channel, NCREF_HDF5_BYTES, input->head.data,
                              ncref_min(input->head.size, most), err);
}

/* Leaves the packed data set in `message`. */
static int run_job(struct job *job, struct ncref_error *err)
{
    NCREF_TRY(ncref_hdf5_helper_acquire(job->helpers, &job->helper, err));
    uint64_t timeout_s = ncref_max(job->input->settings->retry_seconds, LEAST_TIMEOUT_S);
    job->request.timeout_s = (int)ncref_min(timeout_s, INT_MAX / 2);
    /* The helper watches the library itself, and this is for a helper that cannot. */
    ncref_channel_set_timeout(job->helper.channel, job->request.timeout_s + 2);
    NCREF_TRY(send_job(job, err));
    for (int kind = NCREF_HDF5_JOB; kind != NCREF_HDF5_DATASET;) {
        NCREF_TRY(ncref_channel_receive(job->helper.channel, &kind, &job->message, err));
        if (kind == NCREF_HDF5_RANGES)
            NCREF_TRY(serve_ranges(job, err));
        if (kind == NCREF_HDF5_SEEN) {
            struct ncref_ranges seen = ranges_in(&job->message);
            NCREF_TRY(ncref_ranges_add_all(&job->input->seen, &seen, err));
        }
    }
    return NC_NOERR;
}

static int ask_helper(struct job *job, struct ncref_error *err)
{
    job->helpers = job->options->helpers;
    if (job->options->helpers == NULL)
        NCREF_TRY(ncref_hdf5_helpers_new(&job->helpers, err));
    int status = run_job(job, err);
    status = ncref_hdf5_helper_release(job->helpers, &job->helper, status, err);
    if (job->options->helpers == NULL)
        ncref_hdf5_helpers_free(job->helpers);
    return status;
}

static int scan(struct job job, struct ncref_dataset **dataset, struct ncref_error *err)
{
    const struct ncref_input *input = job.input;
    const struct ncref_place *place = &job.request.place;
    bool is_lazy = job.options->is_lazy;
    bool may_keep = is_lazy || place->kind == NCREF_PLACE_DEFERRED;
    bool was_kept = may_keep && ncref_hdf5_get_kept(input, place, &job.message);
    int status = was_kept ? NC_NOERR : ask_helper(&job, err);
    if (status == NC_NOERR)
        status = ncref_wire_unpack(job.message.data, job.message.size, input->location,
                                   input->settings, dataset, err);
    /* What libhdf5 could not read may only lack a plugin, which the user can install. */
    if (status == NC_NOERR && may_keep && !was_kept &&
        (is_lazy || !(*dataset)->differs_from_netcdf))
        ncref_hdf5_keep(input, place, &job.message);
    ncref_block_reset(&job.message);
    return status;
}

static int scan_deferred(struct ncref_input *input, const struct ncref_var *var,
                         const struct ncref_place *place, struct ncref_dataset **dataset,
                         struct ncref_error *err)
{
    static const struct ncref_scan_options options = {.keeps_unfit = true};
    struct job job = {.request.place = *place, .input = input, .options = &options};
    memcpy(job.request.shape, var->shape, sizeof var->shape);
    return scan(job, dataset, err);
}

static bool has_signature(const uint8_t *start, size_t size)
{
    return size >= SIGNATURE_BYTES && memcmp(start, SIGNATURE, SIGNATURE_BYTES) == 0;
}

/* The signature is at the start, or after a user block of 512 bytes times a power of two. */
static int find_signature(struct ncref_input *input, bool *is_found, struct ncref_error *err)
{
    *is_found = has_signature(input->head.data, input->head.size);
    if (*is_found)
        return NC_NOERR;
    struct ncref_range places[64];
    struct ncref_ranges ranges = {.items = places};
    for (uint64_t at = LEAST_USER_BLOCK_BYTES;
         at != 0 && at + SIGNATURE_BYTES <= input->identity.size; at *= 2)
        places[ranges.count++] = (struct ncref_range){at, SIGNATURE_BYTES};
    struct ncref_block bytes = {0};
    int status = ncref_input_copy(input, &ranges, &bytes, err);
    for (size_t at = 0; status == NC_NOERR && at < bytes.size; at += SIGNATURE_BYTES)
        *is_found |= has_signature(bytes.data + at, SIGNATURE_BYTES);
    ncref_block_reset(&bytes);
    return status;
}

static int scan_if_hdf5(struct ncref_input *input, const struct ncref_scan_options *options,
                        struct ncref_dataset **dataset, struct ncref_error *err)
{
    bool is_hdf5 = false;
    NCREF_TRY(find_signature(input, &is_hdf5, err));
    if (!is_hdf5)
        return NC_NOERR;
    NCREF_TRY(scan((struct job){.input = input, .options = options}, dataset, err));
    return options->is_lazy ? ncref_lazy_attach(*dataset, input, scan_deferred, err) : NC_NOERR;
}

const struct ncref_source ncref_source_hdf5 = {.has_signature = has_signature,
                                               .scan = scan_if_hdf5};

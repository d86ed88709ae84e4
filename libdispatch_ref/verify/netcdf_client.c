#include "verify/netcdf_client.h"

#include "base/crc32c.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LEAST_TIMEOUT_S 5
#define VARIABLES_OPENED_PER_S 100

uint64_t ncref_string_digest(const char *text)
{
    size_t size = text != NULL ? strlen(text) : 0;
    return size > 0 ? (uint64_t)size << 32 | ncref_crc32c(0, text, size) : 0;
}

int ncref_netcdf_map_values(int descriptor, uint8_t **values, struct ncref_error *err)
{
    int flags = MAP_SHARED | (*values != NULL ? MAP_FIXED : 0);
    void *pages =
        mmap(*values, NCREF_NETCDF_BATCH_BYTES, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (pages == MAP_FAILED)
        return NCREF_FAIL(err, NC_ENOMEM, "cannot get memory for netCDF-C: %s", strerror(errno));
    *values = pages;
    return NC_NOERR;
}

/* Takes the status of a call. After a failure it ends the helper, and the next open starts one. */
static int finish_call(struct ncref_netcdf *netcdf, int status, struct ncref_error *err)
{
    if (status == NC_NOERR)
        return NC_NOERR;
    netcdf->is_open = false;
    status = ncref_helper_end(&netcdf->helper, status, err);
    if (status != NCREF_ECRASHED)
        return status;
    netcdf->crash = *err;
    return NC_NOERR;
}

static int start_helper(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    NCREF_TRY(ncref_helper_start("ncref/netcdf-helper", "netCDF-C", &netcdf->helper, err));
    int memory = memfd_create("ncref", MFD_CLOEXEC);
    int status = memory >= 0 && ftruncate(memory, NCREF_NETCDF_BATCH_BYTES) == 0
                     ? ncref_netcdf_map_values(memory, &netcdf->values, err)
                     : ncref_helper_fail_start(errno, err);
    if (status == NC_NOERR)
        status = ncref_channel_send_descriptor(netcdf->helper.channel, memory, err);
    if (memory >= 0)
        (void)close(memory);
    return status;
}

static int open_file(struct ncref_netcdf *netcdf, int descriptor, int timeout_s,
                     struct ncref_error *err)
{
    if (netcdf->helper.pid == 0)
        NCREF_TRY(start_helper(netcdf, err));
    int channel = netcdf->helper.channel;
    NCREF_TRY(ncref_channel_send(channel, NCREF_NETCDF_OPEN, &timeout_s, sizeof timeout_s, err));
    NCREF_TRY(ncref_channel_send_descriptor(channel, descriptor, err));
    NCREF_TRY(ncref_channel_receive(channel, NULL, &netcdf->answers, err));
    netcdf->is_open = netcdf->answers.data[0];
    return NC_NOERR;
}

int ncref_netcdf_open(struct ncref_netcdf *netcdf, int descriptor, size_t var_count,
                      uint64_t retry_seconds, struct ncref_error *err)
{
    int timeout_s =
        (int)(ncref_max(retry_seconds, LEAST_TIMEOUT_S) + var_count / VARIABLES_OPENED_PER_S);
    return finish_call(netcdf, open_file(netcdf, descriptor, timeout_s, err), err);
}

/* Sends `batch`, and empties it. */
static int send_message(struct ncref_netcdf *netcdf, int kind, struct ncref_error *err)
{
    struct ncref_buf *batch = &netcdf->batch;
    int status = batch->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR && netcdf->is_open)
        status = ncref_channel_send(netcdf->helper.channel, kind, batch->data, batch->size, err);
    ncref_buf_truncate(batch, 0);
    return finish_call(netcdf, status, err);
}

int ncref_netcdf_close(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    NCREF_TRY(send_message(netcdf, NCREF_NETCDF_CLOSE, err));
    NCREF_TRY(ncref_netcdf_finish_batch(netcdf, err));
    netcdf->is_open = false;
    return NC_NOERR;
}

void ncref_netcdf_add(struct ncref_netcdf *netcdf, const struct ncref_var *var,
                      const struct ncref_netcdf_read *read)
{
    ncref_buf_append(&netcdf->batch, read, sizeof *read);
    ncref_buf_append(&netcdf->batch, var->group->path, strlen(var->group->path) + 1);
    ncref_buf_append(&netcdf->batch, var->name, strlen(var->name) + 1);
}

int ncref_netcdf_start_batch(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    return send_message(netcdf, NCREF_NETCDF_READS, err);
}

int ncref_netcdf_finish_batch(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    if (!netcdf->is_open)
        return NC_NOERR;
    return finish_call(
        netcdf, ncref_channel_receive(netcdf->helper.channel, NULL, &netcdf->answers, err), err);
}

void ncref_netcdf_reset(struct ncref_netcdf *netcdf)
{
    struct ncref_error unused;
    (void)ncref_helper_end(&netcdf->helper, NC_NOERR, &unused);
    if (netcdf->values != NULL)
        (void)munmap(netcdf->values, NCREF_NETCDF_BATCH_BYTES);
    ncref_buf_reset(&netcdf->batch);
    ncref_block_reset(&netcdf->answers);
}

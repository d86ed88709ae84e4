#include "verify/netcdf_client.h"

#include "base/crc32c.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LEAST_PATIENCE_S 5
#define VARIABLES_OPENED_PER_S 100

uint64_t ncref_string_digest(const char *text)
{
    size_t size = text != NULL ? strlen(text) : 0;
    return size > 0 ? (uint64_t)size << 32 | ncref_crc32c(0, text, size) : 0;
}

int ncref_netcdf_map_values(int descriptor, uint8_t **values, struct ncref_error *err)
{
    void *pages =
        mmap(NULL, NCREF_NETCDF_BATCH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED)
        return NCREF_FAIL(err, NC_ENOMEM, "cannot get memory for netCDF-C: %s", strerror(errno));
    *values = pages;
    return NC_NOERR;
}

/* Takes the status that the helper is ended for, and returns the one to go on with. */
static int end_helper(struct ncref_netcdf *netcdf, int status, struct ncref_error *err)
{
    if (netcdf->values != NULL)
        (void)munmap(netcdf->values, NCREF_NETCDF_BATCH_BYTES);
    netcdf->values = NULL;
    netcdf->is_open = false;
    return ncref_helper_end(&netcdf->helper, status, err);
}

static int checked(struct ncref_netcdf *netcdf, int status, struct ncref_error *err)
{
    return status == NC_NOERR ? NC_NOERR : end_helper(netcdf, status, err);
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
    return checked(netcdf, status, err);
}

static int send_message(struct ncref_netcdf *netcdf, int kind, const void *bytes, size_t size,
                        struct ncref_error *err)
{
    return checked(netcdf, ncref_channel_send(netcdf->helper.channel, kind, bytes, size, err), err);
}

static int receive_answers(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    return checked(netcdf,
                   ncref_channel_receive(netcdf->helper.channel, NULL, &netcdf->answers, err), err);
}

int ncref_netcdf_open(struct ncref_netcdf *netcdf, int descriptor, size_t var_count,
                      uint64_t retry_seconds, struct ncref_error *err)
{
    if (netcdf->values == NULL)
        NCREF_TRY(start_helper(netcdf, err));
    int patience_s =
        (int)(ncref_max(retry_seconds, LEAST_PATIENCE_S) + var_count / VARIABLES_OPENED_PER_S);
    NCREF_TRY(send_message(netcdf, NCREF_NETCDF_OPEN, &patience_s, sizeof patience_s, err));
    NCREF_TRY(checked(netcdf,
                      ncref_channel_send_descriptor(netcdf->helper.channel, descriptor, err), err));
    NCREF_TRY(receive_answers(netcdf, err));
    netcdf->is_open = netcdf->answers.data[0];
    return netcdf->is_open ? NC_NOERR : NCREF_FAIL(err, NC_ENOTNC, "netCDF-C does not read it");
}

int ncref_netcdf_close(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    if (!netcdf->is_open)
        return NC_NOERR;
    netcdf->is_open = false;
    NCREF_TRY(send_message(netcdf, NCREF_NETCDF_CLOSE, NULL, 0, err));
    return receive_answers(netcdf, err);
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
    struct ncref_buf *batch = &netcdf->batch;
    if (batch->failed)
        return NCREF_FAIL_MEMORY(err);
    int status = send_message(netcdf, NCREF_NETCDF_READS, batch->data, batch->size, err);
    ncref_buf_truncate(batch, 0);
    return status;
}

int ncref_netcdf_finish_batch(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    return receive_answers(netcdf, err);
}

void ncref_netcdf_reset(struct ncref_netcdf *netcdf)
{
    struct ncref_error unused;
    if (netcdf->values != NULL)
        (void)end_helper(netcdf, NC_NOERR, &unused);
    ncref_buf_reset(&netcdf->batch);
    ncref_block_reset(&netcdf->answers);
}

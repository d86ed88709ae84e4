#include "verify/netcdf_worker.h"

#include "base/crc32c.h"
#include "base/settings.h"
#include "scan/channel.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define LEAST_PATIENCE_S 5
#define VARIABLES_OPENED_PER_S 100

uint64_t ncref_string_digest(const char *text)
{
    size_t size = text != NULL ? strlen(text) : 0;
    return size > 0 ? (uint64_t)size << 32 | ncref_crc32c(0, text, size) : 0;
}

static int map_values(int descriptor, uint8_t **values, struct ncref_error *err)
{
    void *pages =
        mmap(NULL, NCREF_NETCDF_BATCH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED)
        return NCREF_FAIL(err, NC_ENOMEM, "cannot get memory for netCDF-C: %s", strerror(errno));
    *values = pages;
    return NC_NOERR;
}

/* The worker's side. */

struct service {
    int channel;
    uint8_t *values;
    int ncid;
    sig_atomic_t patience_s;
    struct ncref_buf answers;
};

/* What the running call has left, or 0. Ticks stop with the process, so that a job which is
 * suspended for a while is not taken for a hang. */
static volatile sig_atomic_t ticks_left;

static void on_tick(int signal_number)
{
    (void)signal_number;
    if (ticks_left > 0 && --ticks_left == 0)
        _exit(NCREF_WORKER_EXIT_HUNG);
}

static void start_ticking(void)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    (void)sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART},
                    NULL);
    (void)pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    (void)setitimer(ITIMER_REAL, &(struct itimerval){{.tv_sec = 1}, {.tv_sec = 1}}, NULL);
}

static void begin_call(const struct service *service)
{
    ticks_left = service->patience_s + 1;
    errno = 0;
}

/* Whether the call succeeded. */
static bool end_call(int status)
{
    ticks_left = 0;
    ncref_worker_exit_if_out_of_memory();
    return status == NC_NOERR;
}

/* netCDF-C never sees the name, which comes from a set: some releases hand it to a shell. */
static int open_descriptor(struct service *service, int descriptor)
{
    char alias[sizeof "/proc/self/fd/-2147483647"];
    (void)snprintf(alias, sizeof alias, "/proc/self/fd/%d", descriptor);
    return nc_open(alias, NC_NOWRITE, &service->ncid);
}

static bool has_shape(int group, const int *dims, const struct ncref_netcdf_read *read)
{
    size_t length = 0;
    for (int axis = 0; axis < read->rank; axis++)
        if (nc_inq_dimlen(group, dims[axis], &length) != NC_NOERR || length != read->shape[axis])
            return false;
    return true;
}

static int read_digests(int group, int id, const struct ncref_netcdf_read *read, uint64_t *digests)
{
    size_t count = 1;
    for (int axis = 0; axis < read->rank; axis++)
        count *= read->count[axis];
    char **strings = calloc(count, sizeof *strings);
    int status = strings != NULL ? nc_get_vara(group, id, read->start, read->count, (void *)strings)
                                 : NC_ENOMEM;
    for (size_t i = 0; status == NC_NOERR && i < count; i++) {
        digests[i] = ncref_string_digest(strings[i]);
        free(strings[i]);
    }
    free((void *)strings);
    return status;
}

static int read_values(const struct service *service, const struct ncref_netcdf_read *read,
                       const char *group_path, const char *name)
{
    int group = service->ncid;
    int id = 0;
    nc_type type = NC_NAT;
    int rank = 0;
    int dims[NC_MAX_VAR_DIMS];
    if (strcmp(group_path, "/") != 0)
        NCREF_TRY(nc_inq_grp_full_ncid(service->ncid, group_path, &group));
    NCREF_TRY(nc_inq_varid(group, name, &id));
    NCREF_TRY(nc_inq_var(group, id, NULL, &type, &rank, dims, NULL));
    if (type != read->type || rank != read->rank ||
        (read->checks_shape && !has_shape(group, dims, read)))
        return NC_ENOTVAR;
    void *values = service->values + read->offset;
    if (type == NC_STRING)
        return read_digests(group, id, read, values);
    if (type == read->as_type)
        return nc_get_vara(group, id, read->start, read->count, values);
    return nc_get_vara_double(group, id, read->start, read->count, values);
}

static void answer(struct service *service, int status)
{
    ncref_buf_append(&service->answers, &(uint8_t){end_call(status)}, 1);
}

/* A batch has, for each read, its struct, its group's path and its variable's name. */
static void read_batch(struct service *service, const struct ncref_block *batch)
{
    const char *end = (const char *)batch->data + batch->size;
    for (const char *at = (const char *)batch->data; at < end;) {
        struct ncref_netcdf_read read;
        memcpy(&read, at, sizeof read);
        const char *group_path = at + sizeof read;
        const char *name = group_path + strlen(group_path) + 1;
        at = name + strlen(name) + 1;
        begin_call(service);
        answer(service, read_values(service, &read, group_path, name));
    }
}

static int receive_descriptor(int channel, int *descriptor, struct ncref_error *err)
{
    *descriptor = ncref_channel_receive_descriptor(channel);
    return *descriptor >= 0 ? NC_NOERR : ncref_worker_fail_start(EMFILE, err);
}

static int serve_message(struct service *service, struct ncref_block *message,
                         struct ncref_error *err)
{
    enum ncref_message kind = NCREF_MESSAGE_OPEN;
    NCREF_TRY(ncref_channel_receive(service->channel, &kind, message, err));
    ncref_buf_truncate(&service->answers, 0);
    if (kind == NCREF_MESSAGE_OPEN) {
        int descriptor = -1;
        NCREF_TRY(receive_descriptor(service->channel, &descriptor, err));
        memcpy(&service->patience_s, message->data, sizeof service->patience_s);
        begin_call(service);
        answer(service, open_descriptor(service, descriptor));
        (void)close(descriptor);
    } else if (kind == NCREF_MESSAGE_READS) {
        read_batch(service, message);
    } else {
        begin_call(service);
        answer(service, nc_close(service->ncid));
    }
    if (service->answers.failed)
        return NCREF_FAIL_MEMORY(err);
    return ncref_channel_send(service->channel, NCREF_MESSAGE_BYTES, service->answers.data,
                              service->answers.size, err);
}

static int serve(int channel, const struct ncref_scan_options *options, struct ncref_error *err)
{
    (void)options;
    struct service service = {.channel = channel};
    struct ncref_block message = {0};
    int descriptor = -1;
    NCREF_TRY(receive_descriptor(channel, &descriptor, err));
    int status = map_values(descriptor, &service.values, err);
    (void)close(descriptor);
    start_ticking();
    while (status == NC_NOERR)
        status = serve_message(&service, &message, err);
    ncref_block_reset(&message);
    ncref_buf_reset(&service.answers);
    return status;
}

static const struct ncref_worker_kind netcdf_worker = {.library = "netCDF-C", .serve = serve};

/* The command's side. */

/* Takes the status that the worker is ended for, and returns the one to go on with. */
static int end_worker(struct ncref_netcdf *netcdf, int status, struct ncref_error *err)
{
    if (netcdf->values != NULL)
        (void)munmap(netcdf->values, NCREF_NETCDF_BATCH_BYTES);
    netcdf->values = NULL;
    netcdf->is_open = false;
    return ncref_scanner_end_worker(netcdf->scanner, netcdf->worker, status, err);
}

static int checked(struct ncref_netcdf *netcdf, int status, struct ncref_error *err)
{
    return status == NC_NOERR ? NC_NOERR : end_worker(netcdf, status, err);
}

static int start_worker(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    NCREF_TRY(checked(
        netcdf, ncref_scanner_start_worker(netcdf->scanner, &netcdf_worker, &netcdf->worker, err),
        err));
    int memory = memfd_create("ncref", MFD_CLOEXEC);
    int status = memory >= 0 && ftruncate(memory, NCREF_NETCDF_BATCH_BYTES) == 0
                     ? map_values(memory, &netcdf->values, err)
                     : ncref_worker_fail_start(errno, err);
    if (status == NC_NOERR)
        status = ncref_channel_send_descriptor(netcdf->worker.channel, memory, err);
    if (memory >= 0)
        (void)close(memory);
    return checked(netcdf, status, err);
}

static int send_message(struct ncref_netcdf *netcdf, enum ncref_message kind, const void *bytes,
                        size_t size, struct ncref_error *err)
{
    return checked(netcdf, ncref_channel_send(netcdf->worker.channel, kind, bytes, size, err), err);
}

static int receive_answers(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    enum ncref_message kind = NCREF_MESSAGE_BYTES;
    return checked(
        netcdf, ncref_channel_receive(netcdf->worker.channel, &kind, &netcdf->answers, err), err);
}

int ncref_netcdf_open(struct ncref_netcdf *netcdf, int descriptor, size_t var_count,
                      struct ncref_error *err)
{
    if (netcdf->values == NULL)
        NCREF_TRY(start_worker(netcdf, err));
    sig_atomic_t patience_s =
        (sig_atomic_t)(ncref_max(ncref_settings_current()->retry_seconds, LEAST_PATIENCE_S) +
                       var_count / VARIABLES_OPENED_PER_S);
    NCREF_TRY(send_message(netcdf, NCREF_MESSAGE_OPEN, &patience_s, sizeof patience_s, err));
    NCREF_TRY(checked(netcdf,
                      ncref_channel_send_descriptor(netcdf->worker.channel, descriptor, err), err));
    NCREF_TRY(receive_answers(netcdf, err));
    netcdf->is_open = netcdf->answers.data[0];
    return netcdf->is_open ? NC_NOERR : NCREF_FAIL(err, NC_ENOTNC, "netCDF-C does not read it");
}

int ncref_netcdf_close(struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    if (!netcdf->is_open)
        return NC_NOERR;
    netcdf->is_open = false;
    NCREF_TRY(send_message(netcdf, NCREF_MESSAGE_CLOSE, NULL, 0, err));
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
    int status = send_message(netcdf, NCREF_MESSAGE_READS, batch->data, batch->size, err);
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
        (void)end_worker(netcdf, NC_NOERR, &unused);
    ncref_buf_reset(&netcdf->batch);
    ncref_block_reset(&netcdf->answers);
}

/* lib/ncref/netcdf-helper: reads files with netCDF-C, for `verify --deep` to compare with. */
#include "base/grid.h"
#include "helpers/runtime.h"
#include "verify/netcdf_client.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct service {
    uint8_t *values;
    int ncid;
    int timeout_s;
    struct ncref_buf answers;
};

/* This program inherits LD_PRELOAD, and ncref must not be compared with itself. So it calls the
 * nc_open of the library that has nc_inq_libvers, and not the first of that name. */
static __typeof__(nc_open) *own_open(void)
{
    Dl_info found;
    void *library = dladdr(dlsym(RTLD_NEXT, "nc_inq_libvers"), &found)
                        ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    return library != NULL ? (__typeof__(nc_open) *)dlsym(library, "nc_open") : NULL;
}

/* netCDF-C never sees the name, which comes from a set: some releases hand it to a shell. */
static int open_descriptor(struct service *service, int descriptor)
{
    char alias[sizeof "/proc/self/fd/-2147483647"];
    (void)snprintf(alias, sizeof alias, "/proc/self/fd/%d", descriptor);
    __typeof__(nc_open) *open_file = own_open();
    return open_file != NULL ? open_file(alias, NC_NOWRITE, &service->ncid) : NC_ENOTBUILT;
}

static int read_digests(int group, int id, const struct ncref_netcdf_read *read, uint64_t *digests)
{
    size_t count = ncref_volume(read->rank, read->count, 1);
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
    if (type != read->type || rank != read->rank)
        return NC_ENOTVAR;
    for (int axis = 0; read->checks_shape && axis < rank; axis++) {
        size_t length = 0;
        if (nc_inq_dimlen(group, dims[axis], &length) != NC_NOERR || length != read->shape[axis])
            return NC_ENOTVAR;
    }
    void *values = service->values + read->offset;
    if (type == NC_STRING)
        return read_digests(group, id, read, values);
    if (type == read->as_type)
        return nc_get_vara(group, id, read->start, read->count, values);
    return nc_get_vara_double(group, id, read->start, read->count, values);
}

static void answer(struct service *service, int status)
{
    ncref_helper_end_call();
    ncref_buf_append(&service->answers, &(uint8_t){status == NC_NOERR}, 1);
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
        ncref_helper_begin_call(service->timeout_s);
        answer(service, read_values(service, &read, group_path, name));
    }
}

static int receive_descriptor(int *descriptor, struct ncref_error *err)
{
    *descriptor = ncref_channel_receive_descriptor(NCREF_HELPER_CHANNEL);
    return *descriptor >= 0 ? NC_NOERR : ncref_helper_fail_start(EMFILE, err);
}

static int serve_message(struct service *service, struct ncref_block *message,
                         struct ncref_error *err)
{
    int kind = NCREF_NETCDF_OPEN;
    NCREF_TRY(ncref_channel_receive(NCREF_HELPER_CHANNEL, &kind, message, err));
    ncref_buf_truncate(&service->answers, 0);
    if (kind == NCREF_NETCDF_OPEN) {
        int descriptor = -1;
        NCREF_TRY(receive_descriptor(&descriptor, err));
        memcpy(&service->timeout_s, message->data, sizeof service->timeout_s);
        ncref_helper_begin_call(service->timeout_s);
        answer(service, open_descriptor(service, descriptor));
        (void)close(descriptor);
    } else if (kind == NCREF_NETCDF_READS) {
        read_batch(service, message);
    } else {
        ncref_helper_begin_call(service->timeout_s);
        answer(service, nc_close(service->ncid));
    }
    if (service->answers.failed)
        return NCREF_FAIL_MEMORY(err);
    return ncref_channel_send(NCREF_HELPER_CHANNEL, NCREF_NETCDF_ANSWERS, service->answers.data,
                              service->answers.size, err);
}

static int serve(struct ncref_error *err)
{
    struct service service = {0};
    struct ncref_block message = {0};
    int descriptor = -1;
    NCREF_TRY(receive_descriptor(&descriptor, err));
    int status = ncref_netcdf_map_values(descriptor, &service.values, err);
    (void)close(descriptor);
    while (status == NC_NOERR)
        status = serve_message(&service, &message, err);
    ncref_block_reset(&message);
    ncref_buf_reset(&service.answers);
    return status;
}

int main(int argc, char **argv)
{
    ncref_helper_main(argc, argv, serve);
}

/* The opens and the close that the loader stands in for, by being found before the host. */
#include "loader/format.h"
#include "loader/module.h"
#include "loader/nco.h"
#include "loader/parallel.h"
#include "loader/route.h"

/* A call to any of the opens. */
struct open_call {
    enum { PLAIN, TUNED, PARALLEL, PARALLEL_FORTRAN } kind;
    const char *path;
    int mode;
    size_t *block_hint;
    mpi_handle comm;
    mpi_handle info;
};

static int forward_locked(const struct ncref_host *host, const struct open_call *call, int *ncid)
{
    if (call->kind == PLAIN)
        return NCREF_HOST(host, nc_open)(call->path, call->mode, ncid);
    if (call->kind == TUNED)
        return NCREF_HOST(host, nc__open)(call->path, call->mode, call->block_hint, ncid);
    if (!NCREF_HOST(host, nc_open_par))
        return NC_ENOPAR;
    if (call->kind == PARALLEL)
        return NCREF_HOST(host, nc_open_par)(call->path, call->mode, call->comm, call->info, ncid);
    return NCREF_HOST(host, nc_open_par_fortran)(call->path, call->mode, (int)call->comm,
                                                 (int)call->info, ncid);
}

static int forward(const struct ncref_host *host, const struct open_call *call, int *ncid)
{
    ncref_host_enter();
    int status = forward_locked(host, call, ncid);
    ncref_host_leave();
    return status;
}

static int open_anything(const void *caller, const struct open_call *call, int *ncid)
{
    struct ncref_host host;
    if (!ncref_host_find(caller, &host))
        return NC_ENOTBUILT;
    if (ncref_nco_reopen(call->path, ncid))
        return NC_NOERR;
    enum ncref_route route =
        ncref_host_is_entered() ? NCREF_ROUTE_HOST_ONLY : ncref_route_of(call->path, call->mode);
    bool is_parallel = call->kind == PARALLEL || call->kind == PARALLEL_FORTRAN;

    int status;
    if (route == NCREF_ROUTE_DRIVER_FIRST &&
        ncref_format_open(&host, call->path, call->mode, is_parallel, ncid, &status))
        return status;
    int host_status = forward(&host, call, ncid);
    if (route == NCREF_ROUTE_DRIVER_FIRST && host_status != NC_NOERR && ncref_driver_if_loaded())
        ncref_driver_if_loaded()->explain_leaving();
    if (host_status != NC_NOERR && (call->mode & NC_WRITE))
        ncref_nco_explain_append(call->path);
    /* Ranks read a set without MPI, so a host that was built without it is no obstacle. */
    bool is_unknown_to_host = host_status == NC_ENOTNC || host_status == NC_ENOPAR;
    if (route == NCREF_ROUTE_HOST_FIRST && is_unknown_to_host &&
        ncref_format_open(&host, call->path, call->mode, is_parallel, ncid, &status))
        return status;
    return host_status;
}

NCREF_EXPORT int nc_open(const char *path, int mode, int *ncidp)
{
    struct open_call call = {.kind = PLAIN, .path = path, .mode = mode};
    return open_anything(__builtin_return_address(0), &call, ncidp);
}

NCREF_EXPORT int nc__open(const char *path, int mode, size_t *chunksizehintp, int *ncidp)
{
    struct open_call call = {
        .kind = TUNED, .path = path, .mode = mode, .block_hint = chunksizehintp};
    return open_anything(__builtin_return_address(0), &call, ncidp);
}

int nc_open_par(const char *path, int mode, mpi_handle comm, mpi_handle info, int *ncidp)
{
    struct open_call call = {PARALLEL, path, mode, NULL, comm, info};
    return open_anything(__builtin_return_address(0), &call, ncidp);
}

int nc_open_par_fortran(const char *path, int mode, int comm, int info, int *ncidp)
{
    struct open_call call = {PARALLEL_FORTRAN, path, mode, NULL, (mpi_handle)comm,
                             (mpi_handle)info};
    return open_anything(__builtin_return_address(0), &call, ncidp);
}

/* A host without MPI answers NC_ENOPAR and never asks the table. */
int nc_var_par_access(int ncid, int varid, int par_access)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    __typeof__(nc_var_par_access) *hosts_own = NCREF_HOST(&host, nc_var_par_access);
    int status = hosts_own ? hosts_own(ncid, varid, par_access) : NC_ENOPAR;
    const struct ncref_driver *driver = ncref_driver_if_loaded();
    if (status != NC_ENOPAR || !driver)
        return status;
    status = driver->table->var_par_access(ncid, varid, par_access);
    return status == NC_EBADID ? NC_ENOPAR : status;
}

/* It takes its turn with the opens of other threads. */
NCREF_EXPORT int nc_close(int ncid)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    if (ncref_nco_close_reopened(ncid))
        return NC_NOERR;
    __typeof__(nc_close) *hosts_own = NCREF_HOST(&host, nc_close);
    ncref_host_enter();
    int status = hosts_own(ncid);
    ncref_host_leave();
    return status;
}

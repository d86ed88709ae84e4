/* The creates that the loader stands in for. It takes those of a store, by the name alone. */
#include "loader/format.h"
#include "loader/module.h"
#include "loader/nco.h"
#include "loader/parallel.h"
#include "loader/route.h"
#include "loader/sought.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Without -O, `cdo cat` appends to its output, and the others here refuse one that exists. They
 * take a store for no output at all, and would replace it. */
static bool cdo_spares_output;

static bool spares_output(const char *word)
{
    word += word[0] == '-';
    return fnmatch("@(cat|merge|mergetime|collgrid?(,*)|ens+([a-z1])?(,*))", word, FNM_EXTMATCH) ==
           0;
}

/* Only the first operator writes the output. In doubt a word is no operator, which spares more. */
static bool is_surely_operator(const char *word, const char *before)
{
    return word[0] != '-' && (before[0] != '-' || fnmatch("-[aLrsvw]", before, 0) == 0);
}

__attribute__((constructor)) static void look_at_cdo(int count, char **arguments)
{
    if (strcmp(program_invocation_short_name, "cdo") != 0)
        return;
    for (int i = 1; i < count && !cdo_spares_output; i++) {
        if (strcmp(arguments[i], "-O") == 0 || strcmp(arguments[i], "--overwrite") == 0)
            return;
        cdo_spares_output = spares_output(arguments[i]);
        if (is_surely_operator(arguments[i], arguments[i - 1]))
            return;
    }
}

/* GDAL and others look for their output too, but replace it whatever they find. */
static bool is_python_or_fortran(const void *caller)
{
    Dl_info library;
    return dladdr(caller, &library) && library.dli_fname &&
           (strstr(library.dli_fname, "/_netCDF4.") || strstr(library.dli_fname, "/libnetcdff"));
}

/* What to tell a program that would replace a store only because it cannot see it. Null for any
 * other program. */
static const char *advice_if_unaware(const void *caller, const char *name)
{
    if (cdo_spares_output)
        return "this operator of CDO's keeps an output that exists, and cannot append to a store; "
               "name a new one, or replace it with cdo -O";
    if (ncref_was_sought(name) && is_python_or_fortran(caller))
        return "the program looked for this store on disk and missed it, so it may have meant to "
               "append, as Python's mode \"a\" does. A store cannot be changed; name a new one, or "
               "delete the old one first";
    return NULL;
}

/* Whether the program wants a file at all, and in a format of the host's. */
static bool is_for_storage(int mode)
{
    bool is_in_memory = (mode & NC_INMEMORY) || ((mode & NC_DISKLESS) && !(mode & NC_PERSIST));
    return !is_in_memory && !(mode & (NC_UDF0 | NC_UDF1));
}

static int create_store(const void *caller, const struct ncref_host *host, const char *name,
                        int mode, bool is_temporary, int *ncid)
{
    const char *advice = advice_if_unaware(caller, name);
    int status =
        ncref_format_create(host, name, advice ? mode | NC_NOCLOBBER : mode, is_temporary, ncid);
    if (status == NC_EEXIST && advice)
        ncref_loader_report("%.*s exists: %s", (int)strcspn(name, "?#"), name, advice);
    /* It fails without a word, and without another call of netCDF's. */
    if (status == NC_NOERR && strcmp(program_invocation_short_name, "gdal_translate") == 0)
        ncref_loader_report(
            "gdal_translate will exit with 1 even if the store is whole, since GDAL "
            "cannot open it again; use gdalwarp or gdalmdimtranslate, or write a "
            "netCDF file and give that to `ncref copy`");
    if (status == NC_NOERR && is_temporary)
        ncref_nco_note_store(*ncid);
    return status;
}

static int refuse_parallel(const char *name)
{
    ncref_loader_report("%.*s: several ranks cannot write one store; create it on one rank with "
                        "nc_create, or write a netCDF file and use `ncref copy` under mpirun",
                        (int)strcspn(name, "?#"), name);
    return NC_ENOPAR;
}

/* Without the driver, ncref has nothing open. */
static int check_overwrite(const char *name, int mode)
{
    const struct ncref_driver *driver = ncref_driver_if_loaded();
    if (!driver || (mode & NC_NOCLOBBER))
        return NC_NOERR;
    ncref_host_enter();
    int status = driver->check_overwrite(name);
    ncref_host_leave();
    return status;
}

/* Finds the host. False leaves the call to it, and true comes with the result in `status`. */
static bool is_taken(const void *caller, struct ncref_host *host, const char *path, int mode,
                     bool is_parallel, int *ncid, int *status)
{
    *status = NC_ENOTBUILT;
    if (!ncref_host_find(caller, host))
        return true;
    size_t nco_size = ncref_nco_output_size(path);
    bool is_temporary = nco_size > 0;
    if (!path || !(is_temporary || is_for_storage(mode)))
        return false;
    char *name = is_temporary ? strndup(path, nco_size) : strdup(path);
    *status = NC_ENOMEM;
    if (!name)
        return true;

    bool is_store = ncref_names_new_store(name);
    if (is_temporary)
        *status = is_store ? NC_NOERR : ncref_nco_check_output(name);
    else
        *status = is_store || !strstr(name, "://") ? check_overwrite(name, mode) : NC_NOERR;
    if (is_store && *status == NC_NOERR)
        *status = is_parallel ? refuse_parallel(name)
                              : create_store(caller, host, name, mode, is_temporary, ncid);
    free(name);
    return is_store || *status != NC_NOERR;
}

NCREF_EXPORT int nc_create(const char *path, int cmode, int *ncidp)
{
    struct ncref_host host;
    int status;
    if (is_taken(__builtin_return_address(0), &host, path, cmode, false, ncidp, &status))
        return status;
    return NCREF_HOST(&host, nc_create)(path, cmode, ncidp);
}

NCREF_EXPORT int nc__create(const char *path, int cmode, size_t initialsz, size_t *chunksizehintp,
                            int *ncidp)
{
    struct ncref_host host;
    int status;
    if (is_taken(__builtin_return_address(0), &host, path, cmode, false, ncidp, &status))
        return status;
    return NCREF_HOST(&host, nc__create)(path, cmode, initialsz, chunksizehintp, ncidp);
}

NCREF_EXPORT int nc__create_mp(const char *path, int cmode, size_t initialsz, int basepe,
                               size_t *chunksizehintp, int *ncidp)
{
    struct ncref_host host;
    int status;
    if (is_taken(__builtin_return_address(0), &host, path, cmode, false, ncidp, &status))
        return status;
    return NCREF_HOST(&host, nc__create_mp)(path, cmode, initialsz, basepe, chunksizehintp, ncidp);
}

int nc_create_par(const char *path, int cmode, mpi_handle comm, mpi_handle info, int *ncidp)
{
    struct ncref_host host;
    int status;
    if (is_taken(__builtin_return_address(0), &host, path, cmode, true, ncidp, &status))
        return status;
    __typeof__(nc_create_par) *hosts_own = NCREF_HOST(&host, nc_create_par);
    return hosts_own ? hosts_own(path, cmode, comm, info, ncidp) : NC_ENOPAR;
}

int nc_create_par_fortran(const char *path, int cmode, int comm, int info, int *ncidp)
{
    struct ncref_host host;
    int status;
    if (is_taken(__builtin_return_address(0), &host, path, cmode, true, ncidp, &status))
        return status;
    __typeof__(nc_create_par_fortran) *hosts_own = NCREF_HOST(&host, nc_create_par_fortran);
    return hosts_own ? hosts_own(path, cmode, comm, info, ncidp) : NC_ENOPAR;
}

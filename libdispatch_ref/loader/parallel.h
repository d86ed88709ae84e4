/* The calls of netcdf_par.h, which needs mpi.h and which only parallel builds install. */
#ifndef NCREF_LOADER_PARALLEL_H
#define NCREF_LOADER_PARALLEL_H

#include "loader/host.h"

#include <stdint.h>

/* A communicator or an info object: a pointer in Open MPI and an int in MPICH. Either is passed in
 * one register, which the loader hands on untouched. */
typedef uintptr_t mpi_handle;

NCREF_EXPORT int nc_open_par(const char *path, int mode, mpi_handle comm, mpi_handle info,
                             int *ncidp);
NCREF_EXPORT int nc_open_par_fortran(const char *path, int mode, int comm, int info, int *ncidp);
NCREF_EXPORT int nc_create_par(const char *path, int cmode, mpi_handle comm, mpi_handle info,
                               int *ncidp);
NCREF_EXPORT int nc_create_par_fortran(const char *path, int cmode, int comm, int info, int *ncidp);
NCREF_EXPORT int nc_var_par_access(int ncid, int varid, int par_access);

#endif

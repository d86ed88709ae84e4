/* Four calls that netCDF-C has for netCDF-Fortran. They pass over the dispatch table and take every
 * file for an HDF5 one, which would crash on ncref's. */
#include "base/grid.h"
#include "loader/format.h"
#include "loader/module.h"

#include <limits.h>

/* netcdf.h declares them only in some versions. */
typedef int chunking_setter(int ncid, int varid, int storage, int *chunk);
typedef int chunking_getter(int ncid, int varid, int *storage, int *chunk);
typedef int cache_setter(int ncid, int varid, int size_mib, int slots, int preemption_percent);
typedef int cache_getter(int ncid, int varid, int *size_mib, int *slots, int *preemption_percent);
NCREF_EXPORT chunking_setter nc_def_var_chunking_ints;
NCREF_EXPORT chunking_getter nc_inq_var_chunking_ints;
NCREF_EXPORT cache_setter nc_set_var_chunk_cache_ints;
NCREF_EXPORT cache_getter nc_get_var_chunk_cache_ints;

static int inquire(const NC_Dispatch *table, int ncid, int varid, int *rank, int *storage,
                   size_t *chunk)
{
    return table->inq_var_all(ncid, varid, NULL, NULL, rank, NULL, NULL, NULL, NULL, NULL, NULL,
                              storage, chunk, NULL, NULL, NULL, NULL, NULL, NULL);
}

int nc_def_var_chunking_ints(int ncid, int varid, int storage, int *chunksizesp)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    const NC_Dispatch *table = ncref_format_table_of(&host, ncid);
    if (!table) {
        chunking_setter *hosts_own = NCREF_HOST(&host, nc_def_var_chunking_ints);
        return hosts_own ? hosts_own(ncid, varid, storage, chunksizesp) : NC_ENOTBUILT;
    }
    int rank;
    size_t chunk[NCREF_MAX_RANK];
    NCREF_TRY(inquire(table, ncid, varid, &rank, NULL, NULL));
    bool has_chunk = storage == NC_CHUNKED && chunksizesp;
    for (int axis = 0; has_chunk && axis < rank; axis++)
        chunk[axis] = (size_t)chunksizesp[axis];
    return table->def_var_chunking(ncid, varid, storage, has_chunk ? chunk : NULL);
}

int nc_inq_var_chunking_ints(int ncid, int varid, int *storagep, int *chunksizesp)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    const NC_Dispatch *table = ncref_format_table_of(&host, ncid);
    if (!table) {
        chunking_getter *hosts_own = NCREF_HOST(&host, nc_inq_var_chunking_ints);
        return hosts_own ? hosts_own(ncid, varid, storagep, chunksizesp) : NC_ENOTBUILT;
    }
    int rank;
    int storage;
    size_t chunk[NCREF_MAX_RANK];
    NCREF_TRY(inquire(table, ncid, varid, &rank, &storage, chunk));
    if (storagep)
        *storagep = storage;
    int status = NC_NOERR;
    for (int axis = 0; chunksizesp && storage == NC_CHUNKED && axis < rank; axis++) {
        chunksizesp[axis] = (int)chunk[axis];
        status = chunk[axis] > INT_MAX ? NC_ERANGE : status;
    }
    return status;
}

/* A negative number leaves its value as it is. */
int nc_set_var_chunk_cache_ints(int ncid, int varid, int size, int nelems, int preemption)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    const NC_Dispatch *table = ncref_format_table_of(&host, ncid);
    if (!table) {
        cache_setter *hosts_own = NCREF_HOST(&host, nc_set_var_chunk_cache_ints);
        return hosts_own ? hosts_own(ncid, varid, size, nelems, preemption) : NC_ENOTBUILT;
    }
    struct ncref_chunk_cache now;
    NCREF_TRY(
        table->get_var_chunk_cache(ncid, varid, &now.size_bytes, &now.slots, &now.preemption));
    return table->set_var_chunk_cache(ncid, varid,
                                      size < 0 ? now.size_bytes : (size_t)size * NCREF_MIB,
                                      nelems < 0 ? now.slots : (size_t)nelems,
                                      preemption < 0 ? now.preemption : (float)preemption / 100);
}

int nc_get_var_chunk_cache_ints(int ncid, int varid, int *sizep, int *nelemsp, int *preemptionp)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    const NC_Dispatch *table = ncref_format_table_of(&host, ncid);
    if (!table) {
        cache_getter *hosts_own = NCREF_HOST(&host, nc_get_var_chunk_cache_ints);
        return hosts_own ? hosts_own(ncid, varid, sizep, nelemsp, preemptionp) : NC_ENOTBUILT;
    }
    struct ncref_chunk_cache now;
    NCREF_TRY(
        table->get_var_chunk_cache(ncid, varid, &now.size_bytes, &now.slots, &now.preemption));
    if (sizep)
        *sizep = (int)(now.size_bytes / NCREF_MIB);
    if (nelemsp)
        *nelemsp = (int)now.slots;
    if (preemptionp)
        *preemptionp = (int)(now.preemption * 100);
    return NC_NOERR;
}

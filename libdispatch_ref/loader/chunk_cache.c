#include "loader/chunk_cache.h"

#include <stdatomic.h>

/* netCDF-Fortran's way in, which netcdf.h declares only in some versions. */
typedef int set_by_ints(int size_bytes, int slots, int preemption_percent);

static atomic_bool is_chosen;
/* The values before the program chose any. Guarded by ncref_host_enter. */
static struct ncref_chunk_cache defaults;

struct ncref_chunk_cache ncref_host_chunk_cache(const struct ncref_host *host)
{
    struct ncref_chunk_cache cache = {0};
    __typeof__(nc_get_chunk_cache) *get = NCREF_HOST(host, nc_get_chunk_cache);
    if (get)
        get(&cache.size_bytes, &cache.slots, &cache.preemption);
    return cache;
}

bool ncref_chunk_cache_is_chosen(void)
{
    return is_chosen;
}

static bool are_equal(struct ncref_chunk_cache a, struct ncref_chunk_cache b)
{
    return a.size_bytes == b.size_bytes && a.slots == b.slots && a.preemption == b.preemption;
}

static struct ncref_chunk_cache begin_change(const struct ncref_host *host)
{
    ncref_host_enter();
    struct ncref_chunk_cache before = ncref_host_chunk_cache(host);
    if (!is_chosen)
        defaults = before;
    return before;
}

/* Putting the defaults back after a choice ends it. nf90_open(cache_size=) does that, and would
 * otherwise limit every later file to the host's small default. */
static int end_change(const struct ncref_host *host, bool may_be_restoring, int status)
{
    if (status == NC_NOERR)
        is_chosen = !(may_be_restoring && are_equal(ncref_host_chunk_cache(host), defaults));
    ncref_host_leave();
    return status;
}

NCREF_EXPORT int nc_set_chunk_cache(size_t size, size_t nelems, float preemption)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    __typeof__(nc_set_chunk_cache) *set = NCREF_HOST(&host, nc_set_chunk_cache);
    struct ncref_chunk_cache before = begin_change(&host);
    int status = set ? set(size, nelems, preemption) : NC_ENOTBUILT;
    return end_change(&host, !are_equal(before, defaults), status);
}

NCREF_EXPORT set_by_ints nc_set_chunk_cache_ints;
int nc_set_chunk_cache_ints(int size, int nelems, int preemption)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host))
        return NC_ENOTBUILT;
    set_by_ints *set = NCREF_HOST(&host, nc_set_chunk_cache_ints);
    begin_change(&host);
    int status = set ? set(size, nelems, preemption) : NC_ENOTBUILT;
    return end_change(&host, is_chosen, status);
}

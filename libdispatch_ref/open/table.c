#include "open/table.h"

/* ROW(name) stands for ncref_source_name, which sources/name/ defines. Where two sources could take
 * a location, the more particular comes first. So do those that need no further request to tell. */
#define EACH_SOURCE(ROW)                                                                           \
    ROW(link)                                                                                      \
    ROW(netcdf3)                                                                                   \
    ROW(grib)                                                                                      \
    ROW(hdf5)                                                                                      \
    ROW(dmrpp)                                                                                     \
    ROW(kerchunk)                                                                                  \
    ROW(parquet)                                                                                   \
    ROW(zarr)                                                                                      \
    ROW(icechunk)

#define DECLARATION(name) extern const struct ncref_source ncref_source_##name;
#define ADDRESS(name) &ncref_source_##name,

EACH_SOURCE(DECLARATION)

const struct ncref_source *const ncref_sources[] = {EACH_SOURCE(ADDRESS) NULL};

/* open_in_thread NAME...: sets netCDF-C up, and then opens each name in a thread of its own. */
#include "nc_test/unit/check.h"

#include <netcdf.h>
#include <pthread.h>

static void *open_and_close(void *name)
{
    int ncid;
    REQUIRE(nc_open(name, NC_NOWRITE, &ncid) == NC_NOERR);
    REQUIRE(nc_close(ncid) == NC_NOERR);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(nc_initialize() == NC_NOERR);
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, open_and_close, argv[i]) == 0);
        pthread_join(thread, NULL);
    }
    return 0;
}

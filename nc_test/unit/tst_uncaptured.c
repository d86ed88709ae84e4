/* A user of the library who makes the settings by hand, and so sets none of the process's limits,
 * can still scan a file and read it. */
#include "check.h"

#include "open/open.h"
#include "read/reader.h"
#include "sources/scan/scan.h"

#include <unistd.h>

enum { LENGTH = 100000, HANG_SECONDS = 60 };

static void write_file(const char *path, const int *values)
{
    int ncid, dimid, varid;
    REQUIRE(CHECK_INT(nc_create(path, NC_NETCDF4, &ncid), NC_NOERR));
    CHECK_INT(nc_def_dim(ncid, "x", LENGTH, &dimid), NC_NOERR);
    CHECK_INT(nc_def_var(ncid, "v", NC_INT, 1, &dimid, &varid), NC_NOERR);
    CHECK_INT(nc_def_var_chunking(ncid, varid, NC_CHUNKED, &(size_t){LENGTH / 7}), NC_NOERR);
    CHECK_INT(nc_put_var_int(ncid, varid, values), NC_NOERR);
    CHECK_INT(nc_close(ncid), NC_NOERR);
}

int main(void)
{
    static int written[LENGTH], found[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        written[i] = 3 * i;
    char path[] = "uncaptured-XXXXXX";
    REQUIRE(CHECK_INT(close(mkstemp(path)), 0));
    write_file(path, written);
    alarm(HANG_SECONDS);

    struct ncref_error err;
    struct ncref_settings values = {
        .remap = "", .earthdata_hosts = "", .instance_buckets = "", .record_dim = ""};
    struct ncref_open_options options = {.scan = &(struct ncref_scan_options){0}};
    struct ncref_dataset *dataset = NULL;
    struct ncref_reader *reader = NULL;
    struct ncref_slab all = {.start = &(size_t){0}, .count = &(size_t){LENGTH}};
    if (CHECK_OK(ncref_settings_keep(values, &options.settings, &err), &err) &&
        CHECK_OK(ncref_open(path, &options, &dataset, &err), &err) &&
        CHECK_OK(ncref_reader_new(dataset, &reader, &err), &err))
        CHECK_OK(ncref_read(reader, dataset->vars[0], &all, NC_INT, found, &err), &err);
    CHECK_INT(memcmp(found, written, sizeof found), 0);
    ncref_reader_free(reader);
    ncref_dataset_free(dataset);
    unlink(path);
    return check_summary();
}

/* A netCDF-3 file, as ncref scan reads it and as it travels between ranks. */
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "sources/scan/scan.h"
#include "sources/scan/wire.h"
#include "sources/source.h"
#include "write/set/contents.h"

extern const struct ncref_source ncref_source_netcdf3;

static int hand_on(const struct ncref_dataset *scanned, struct ncref_error *err)
{
    struct ncref_buf bytes = {0};
    struct ncref_dataset *received = NULL;
    int status = ncref_wire_pack(scanned, &bytes, err);
    if (status == NC_NOERR)
        status = ncref_wire_unpack(bytes.data, bytes.size, scanned->location, scanned->settings,
                                   &received, err);
    struct ncref_set_options options = {0};
    struct ncref_set_contents contents = {.dataset = received, .options = &options};
    if (status == NC_NOERR)
        status = ncref_set_export(&contents, err);
    ncref_set_contents_reset(&contents);
    ncref_dataset_free(received);
    ncref_buf_reset(&bytes);
    return status;
}

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("file.nc", input);
    struct ncref_input file = {0};
    struct ncref_dataset *dataset = NULL;
    int status = ncref_input_open(&file, FUZZ_FOLDER "/file.nc", fuzz_settings, 0, err);
    if (status == NC_NOERR)
        status = ncref_source_netcdf3.scan(&file, &(struct ncref_scan_options){0}, &dataset, err);
    if (status == NC_NOERR)
        status =
            dataset != NULL ? hand_on(dataset, err) : NCREF_FAIL(err, NC_ENOTNC, "not netCDF-3");
    ncref_dataset_free(dataset);
    ncref_input_reset(&file);
    return status;
}

/* A netCDF-3 file, as ncref scan reads it. */
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "scan/scan.h"
#include "sources/zarr/import.h"

#include <string.h>

static int scan_input(struct ncref_input *input, struct ncref_error *err)
{
    const uint8_t *head = input->head.data;
    if (input->head.size < 4 || memcmp(head, "CDF", 3) != 0 ||
        (head[3] != 1 && head[3] != 2 && head[3] != 5))
        return NCREF_FAIL(err, NC_ENOTNC, "not netCDF-3");
    struct ncref_scan_options options = {0};
    struct ncref_store *store = NULL;
    struct ncref_buf notes = {0};
    struct ncref_dataset *dataset = NULL;
    int status = ncref_scan_file(ncref_scan_classic, input, &options, &store, &notes, err);
    if (status == NC_NOERR) {
        status = ncref_dataset_import(store, &dataset, err);
        ncref_store_release(store);
    }
    ncref_dataset_free(dataset);
    ncref_buf_reset(&notes);
    return status;
}

int fuzz_target(struct ncref_slice bytes, struct ncref_error *err)
{
    fuzz_sandbox_fill("file.nc", bytes);
    struct ncref_input input = {0};
    int status = ncref_input_open(&input, FUZZ_FOLDER "/file.nc", ncref_settings_current(), 0, err);
    if (status == NC_NOERR)
        status = scan_input(&input, err);
    ncref_input_reset(&input);
    return status;
}

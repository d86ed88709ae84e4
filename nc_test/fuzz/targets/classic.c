/* A netCDF-3 file, as ncref scan reads it and as it travels between ranks. */
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "sources/scan/source.h"
#include "sources/scan/wire.h"
#include "write/set/export.h"

static int pass_node(void *context, struct ncref_documents *documents,
                     const struct ncref_chunk_index *index, struct ncref_error *err)
{
    (void)context;
    (void)documents;
    (void)index;
    (void)err;
    return NC_NOERR;
}

static int hand_on(const struct ncref_dataset *scanned, struct ncref_error *err)
{
    struct ncref_buf bytes = {0};
    struct ncref_dataset *received = NULL;
    int status = ncref_wire_pack(scanned, &bytes, err);
    if (status == NC_NOERR)
        status = ncref_wire_unpack(bytes.data, bytes.size, scanned->location, scanned->settings,
                                   &received, err);
    if (status == NC_NOERR)
        status = ncref_export_set(received, pass_node, NULL, err);
    ncref_dataset_free(received);
    ncref_buf_reset(&bytes);
    return status;
}

int fuzz_target(struct ncref_slice bytes, struct ncref_error *err)
{
    fuzz_sandbox_fill("file.nc", bytes);
    struct ncref_input input = {0};
    struct ncref_dataset *dataset = NULL;
    int status = ncref_input_open(&input, FUZZ_FOLDER "/file.nc", ncref_settings_current(), 0, err);
    if (status == NC_NOERR)
        status = ncref_netcdf3_open_file(&input, &(struct ncref_scan_options){0}, &dataset, err);
    if (status == NC_NOERR)
        status =
            dataset != NULL ? hand_on(dataset, err) : NCREF_FAIL(err, NC_ENOTNC, "not netCDF-3");
    ncref_dataset_free(dataset);
    ncref_input_reset(&input);
    return status;
}

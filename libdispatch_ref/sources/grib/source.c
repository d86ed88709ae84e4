/* A GRIB file of edition 1 or 2, whose fields become variables (docs/reference/grib.md). */
#include "sources/source.h"

#include "io/location.h"
#include "sources/grib/inventory.h"
#include "sources/grib/messages.h"

#include <stdlib.h>

/* What follows the first header is values, which a scan does not need. */
#define HEAD_BYTES (4 * NCREF_KIB)

static int scan_file(struct ncref_scan *scan, struct ncref_error *err)
{
    struct ncref_grib_inventory inventory = {0};
    scan->dataset->form = "GRIB file";
    int status = ncref_grib_inventory_read(&inventory, scan->input, err);
    /* --drop is left to the join, since a name may stand for other fields in each file. */
    struct ncref_scan whole = {&(struct ncref_scan_options){0}, .dataset = scan->dataset};
    if (status == NC_NOERR)
        status = ncref_grib_inventory_define(&inventory, &whole, err);
    ncref_grib_inventory_reset(&inventory);
    return status;
}

static int keep_version(struct ncref_dataset *dataset, const struct ncref_identity *identity,
                        struct ncref_error *err)
{
    struct ncref_identity *version = malloc(sizeof *version);
    if (!version)
        return NCREF_FAIL_MEMORY(err);
    *version = *identity;
    NCREF_TRY(ncref_dataset_keep(dataset, version, free, err));
    dataset->version = version;
    return NC_NOERR;
}

/* Chunks are only located so that netCDF-C can be compared with, and that reads no GRIB. */
static int scan_if_grib(struct ncref_input *input, const struct ncref_scan_options *options,
                        struct ncref_dataset **dataset, struct ncref_error *err)
{
    if (options->only_locate || !ncref_grib_has_signature(input->head.data, input->head.size))
        return NC_NOERR;
    NCREF_TRY(ncref_scan_run(scan_file, input, options, dataset, err));
    input->has_seen_chunk_headers = true;
    return options->is_lazy ? keep_version(*dataset, &input->identity, err) : NC_NOERR;
}

/* NOAA's names have it in the middle, as gfs.t06z.pgrb2.0p25.f021 does. Sets of such files have
 * an ending that promises their form. */
static size_t head_bytes(const char *location)
{
    size_t size = ncref_location_size_before_query(location);
    const char *name = memrchr(location, '/', size);
    size -= name ? (size_t)(name - location) : size;
    bool is_grib = name && (memmem(name, size, "grib", 4) || memmem(name, size, "grb", 3));
    return is_grib && !memmem(name, size, ".json", 5) ? HEAD_BYTES : 0;
}

const struct ncref_source ncref_source_grib = {
    .has_signature = ncref_grib_has_signature,
    .scan = scan_if_grib,
    .is_unknown_to_netcdf = true,
    .head_bytes = head_bytes,
};

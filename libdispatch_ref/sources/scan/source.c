#include "sources/scan/source.h"

#include "base/channel.h"
#include "io/location.h"
#include "sources/scan/fingerprint.h"

#include <string.h>

static int scan_with(ncref_file_opener *open_file, struct ncref_input *input,
                     const struct ncref_scan_options *options, struct ncref_dataset **dataset,
                     struct ncref_error *err)
{
    *dataset = NULL;
    int status = open_file(input, options, dataset, err);
    if (status == NC_NOERR && *dataset != NULL)
        status = ncref_scan_fingerprint(*dataset, input, options, err);
    if (status == NC_NOERR)
        return NC_NOERR;
    ncref_dataset_free(*dataset);
    *dataset = NULL;
    struct ncref_shown shown = ncref_location_shown(input->location);
    if (status == NC_ENOMEM || status == NCREF_ECHANNEL) /* the file is not to blame */
        ncref_error_prefix(err, "while scanning %s", shown.text);
    else if (strstr(err->text, shown.text) == NULL)
        ncref_error_prefix(err, "%s", shown.text);
    return err->code = status;
}

int ncref_scan_probed(struct ncref_probe *probe, ncref_file_opener *open_file,
                      struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_input input = {0};
    int status = ncref_input_start(&input, probe->head, probe->options->settings, err);
    if (status == NC_NOERR)
        status = scan_with(open_file, &input, probe->options->scan, dataset, err);
    ncref_input_reset(&input);
    return status;
}

int ncref_scan_input(struct ncref_input *input, const struct ncref_scan_options *options,
                     struct ncref_dataset **dataset, struct ncref_error *err)
{
    NCREF_TRY(scan_with(ncref_netcdf3_open_file, input, options, dataset, err));
    return *dataset != NULL ? NC_NOERR
                            : scan_with(ncref_hdf5_open_file, input, options, dataset, err);
}

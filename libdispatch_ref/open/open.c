#include "open/open.h"

#include "sources/open.h"
#include "sources/zarr/folder.h"
#include "sources/zarr/import.h"

int ncref_open(const char *name, const struct ncref_open_options *options,
               struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_store *store = NULL;
    *dataset = NULL;
    NCREF_TRY(ncref_store_open(name, &store, err));
    int status =
        options->skips_consolidated ? ncref_folder_read_own_documents(&store, err) : NC_NOERR;
    if (status == NC_NOERR)
        status = ncref_dataset_import(store, dataset, err);
    ncref_store_release(store);
    return status;
}

int ncref_open_if_recognised(const char *name, const struct ncref_open_options *options,
                             struct ncref_dataset **dataset, struct ncref_error *err)
{
    int status = ncref_open(name, options, dataset, err);
    return status == NC_ENOTNC ? NC_NOERR : status;
}

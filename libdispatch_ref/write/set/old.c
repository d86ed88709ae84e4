#include "sources/zarr/store.h"
#include "write/set/json.h"

int ncref_json_set_print(const struct ncref_store *store, struct ncref_buf *text,
                         struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    NCREF_TRY(ncref_dataset_import((struct ncref_store *)store, &dataset, err));
    int status = ncref_set_print(dataset, text, err);
    ncref_dataset_free(dataset);
    return status;
}

int ncref_store_write_set(struct ncref_store *store, const char *path,
                          const struct ncref_set_options *options, struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    NCREF_TRY(ncref_dataset_import(store, &dataset, err));
    int status = ncref_set_write(dataset, path, options, err);
    ncref_dataset_free(dataset);
    return status;
}

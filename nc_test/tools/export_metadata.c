/* export_metadata SET 2|3: prints the documents that describe a set's variables as Zarr arrays
 * without chunks, one a line: the node's path, a tab, its metadata, a tab, and its attributes. */
#include "open/open.h"
#include "settings/capture.h"
#include "write/zarr/documents.h"

#include <stdio.h>
#include <string.h>

static void print(struct ncref_documents *documents)
{
    struct ncref_buf line = {0};
    ncref_json_print(documents->metadata, &line);
    ncref_buf_puts(&line, "\t");
    ncref_json_print(documents->attributes, &line);
    printf("%s\t%s\n", documents->path, line.data);
    ncref_buf_reset(&line);
    ncref_documents_reset(documents);
}

static int print_all(const struct ncref_dataset *dataset, int zarr_format, struct ncref_error *err)
{
    struct ncref_documents documents = {0};
    for (size_t i = 0; i < dataset->group_count; i++) {
        NCREF_TRY(ncref_export_group(dataset->groups[i], zarr_format, &documents, err));
        print(&documents);
    }
    for (size_t i = 0; i < dataset->var_count; i++) {
        union ncref_value fill = ncref_var_fill(dataset->vars[i]);
        struct ncref_zarr_layout layout = {.zarr_format = zarr_format, .absent = &fill};
        NCREF_TRY(ncref_export_var(dataset->vars[i], &layout, &documents, err));
        print(&documents);
    }
    return NC_NOERR;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct ncref_error err;
    struct ncref_dataset *dataset = NULL;
    struct ncref_open_options options = {0};
    int status = ncref_settings_capture(&options.settings, &err);
    if (status == NC_NOERR)
        status = ncref_open(argv[1], &options, &dataset, &err);
    if (status == NC_NOERR)
        status = print_all(dataset, strcmp(argv[2], "3") == 0 ? 3 : 2, &err);
    if (status != NC_NOERR)
        fprintf(stderr, "%s\n", err.text);
    ncref_dataset_free(dataset);
    return status != NC_NOERR;
}

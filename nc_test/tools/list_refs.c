/* Prints what a store's each_ref visits: array, chunk, target, offset and length. */
#include "open/open.h"
#include "settings/capture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int print(void *path, uint64_t chunk, const struct ncref_ref *ref, struct ncref_error *err)
{
    (void)err;
    printf("%s %" PRIu64 " %s %" PRIu64 " %" PRIu64 "\n", (const char *)path, chunk,
           ref->target ? ref->target : "-", ref->offset, ref->length);
    return NC_NOERR;
}

int main(int argc, char **argv)
{
    struct ncref_error err = {.text = "usage: list_refs STORE"};
    struct ncref_dataset *dataset = NULL;
    struct ncref_open_options options = {0};
    int status = argc == 2 ? ncref_settings_capture(&options.settings, &err) : NC_EINVAL;
    if (status == NC_NOERR)
        status = ncref_open(argv[1], &options, &dataset, &err);
    for (size_t i = 0; status == NC_NOERR && i < dataset->index_count; i++) {
        const struct ncref_chunk_index *index = dataset->indexes[i];
        status = ncref_index_each_ref(index, print, (void *)index->name, &err);
    }
    ncref_dataset_free(dataset);
    if (status != NC_NOERR)
        fprintf(stderr, "%s\n", err.text);
    return status == NC_NOERR ? EXIT_SUCCESS : EXIT_FAILURE;
}

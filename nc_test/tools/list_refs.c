/* Prints what a store's each_ref visits: array, chunk, target, offset and length. */
#include "settings/capture.h"
#include "sources/open.h"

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
    struct ncref_store *store = NULL;
    const struct ncref_settings *settings;
    int status = argc == 2 ? ncref_settings_capture(&settings, &err) : NC_EINVAL;
    if (status == NC_NOERR)
        status = ncref_store_open(argv[1], &store, &err);
    for (size_t i = 0; status == NC_NOERR && i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        if (node->array)
            status = store->form->each_ref(store, node, print, (void *)node->path, &err);
    }
    ncref_store_release(store);
    if (status != NC_NOERR)
        fprintf(stderr, "%s\n", err.text);
    return status == NC_NOERR ? EXIT_SUCCESS : EXIT_FAILURE;
}

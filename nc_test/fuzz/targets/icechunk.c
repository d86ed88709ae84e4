/* The files of an Icechunk repository. The first is not one of them, but the end of its name, such
 * as "#tag=v1". */
#include "sources/icechunk/icechunk.h"
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "open/open.h"

#include <stdio.h>

/* As `ncref info` does. */
static void list_refs(const char *name)
{
    struct ncref_open_options options = {.settings = fuzz_settings};
    struct ncref_dataset *dataset = NULL;
    struct ncref_item *summary = ncref_json_new_object();
    struct ncref_error unused;
    if (ncref_open(name, &options, &dataset, &unused) == NC_NOERR)
        (void)ncref_icechunk_describe(dataset, summary, &unused);
    ncref_json_free(summary);
    ncref_dataset_free(dataset);
}

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("", input);
    struct ncref_slice ending = ncref_slice_take(&input, '\n');
    char name[256];
    (void)snprintf(name, sizeof name, "%s%.*s", FUZZ_FOLDER,
                   ncref_slice_starts_with(ending, "#") ? (int)ending.size : 0, ending.start);
    list_refs(name);
    return fuzz_exercise_dataset(name, err);
}

/* The files of a folder: Zarr v2 or v3, NCZarr, or a Parquet reference store. The first file is
 * its index page. If that is empty, the folder is in a bucket. */
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("", input);
    bool is_bucket = ncref_slice_starts_with(input, "\n@@");
    return fuzz_exercise_dataset(is_bucket ? FUZZ_FOLDER : FUZZ_WEB_FOLDER, err);
}

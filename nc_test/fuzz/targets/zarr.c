/* The files of a folder: Zarr v2 or v3, NCZarr, or a Parquet reference store. */
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("unused", input);
    return fuzz_exercise_dataset(FUZZ_FOLDER, err);
}

/* A DMR++ document, then its granule. */
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("a.dmrpp", input);
    return fuzz_exercise_dataset(FUZZ_FOLDER "/a.dmrpp", err);
}

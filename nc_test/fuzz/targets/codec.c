/* A line of array metadata, then one stored chunk. */
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/target.h"

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    return fuzz_exercise_array(input, fuzz_exercise_chunk, err);
}

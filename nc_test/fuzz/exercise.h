/* Uses what a parser made, so that whatever it wrongly let through does its harm in the target. */
#ifndef NCREF_FUZZ_EXERCISE_H
#define NCREF_FUZZ_EXERCISE_H

#include "io/slice.h"
#include "sources/zarr/store.h"

/* Opens and imports a set or store, walks its references, and reads the first and last values of
 * its variables. */
int fuzz_exercise_dataset(const char *location, struct ncref_error *err);

/* Takes a line of array metadata off the input, and passes the array and the rest to `use`. */
typedef int fuzz_array_user(const struct ncref_layout *array, const uint8_t *bytes, size_t size,
                            struct ncref_error *err);
int fuzz_exercise_array(struct ncref_slice input, fuzz_array_user *use, struct ncref_error *err);

/* Decodes a chunk in both ways that a pipeline offers, which must agree. */
fuzz_array_user fuzz_exercise_chunk;

#endif

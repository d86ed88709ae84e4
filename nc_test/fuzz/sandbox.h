/* The world as a fuzz target sees it: one folder in memory. The linker puts it in the place of
 * everything in io/ that reads a file, asks a server or runs a command. */
#ifndef NCREF_FUZZ_SANDBOX_H
#define NCREF_FUZZ_SANDBOX_H

#include "io/slice.h"

#define FUZZ_FOLDER "s3://sandbox/data.zarr"
#define FUZZ_WEB_FOLDER "https://sandbox/data.zarr" /* the same, but it cannot be listed */

/* Fills the folder from an input, which it borrows. The input starts with the file `first_name`,
 * and each "\n@@NAME\n" starts another. The user's own files, such as .netrc, are all the first. */
void fuzz_sandbox_fill(const char *first_name, struct ncref_slice input);

/* Where calls that would make a connection or a process end up. */
void fuzz_forbidden(void);

#endif

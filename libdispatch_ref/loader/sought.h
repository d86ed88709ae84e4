/* A program that means to append may first look for its output on disk, and create it if it is not
 * there. netCDF4-python does so for mode "a", and Fortran models do with `inquire`. No URL is ever
 * found like that, so the create would replace the store. The loader watches for such a look, and
 * leaves its result alone. */
#ifndef NCREF_LOADER_SOUGHT_H
#define NCREF_LOADER_SOUGHT_H

#include <stdbool.h>

/* Whether `name` is the last URL of a store that this thread has looked for on disk. A look counts
 * once. */
bool ncref_was_sought(const char *name);

#endif

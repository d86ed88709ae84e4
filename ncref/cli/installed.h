/* Finds ncref's other files from the running program, so that an installation can be moved. */
#ifndef NCREF_CLI_INSTALLED_H
#define NCREF_CLI_INSTALLED_H

#include "base/error.h"

#include <limits.h>

/* The absolute path of a file in the library folder, such as "libncref.so". */
int ncref_installed_path(const char *name, char path[PATH_MAX], struct ncref_error *err);

/* The loader's path, checked to be one that LD_PRELOAD can hold. */
int ncref_preload_path(char path[PATH_MAX], struct ncref_error *err);

#endif

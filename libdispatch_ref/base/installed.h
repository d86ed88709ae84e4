/* Finds ncref's other files from the one that holds this code, so that an installation can move. */
#ifndef NCREF_BASE_INSTALLED_H
#define NCREF_BASE_INSTALLED_H

#include "base/error.h"

#include <limits.h>

/* The absolute path of a file in the library folder, such as "libncref.so". */
int ncref_installed_path(const char *name, char path[PATH_MAX], struct ncref_error *err);

#endif

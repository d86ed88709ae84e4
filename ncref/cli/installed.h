/* Where the loader is, for the verbs that preload it. */
#ifndef NCREF_CLI_INSTALLED_H
#define NCREF_CLI_INSTALLED_H

#include "base/installed.h"

/* The loader's path, checked to be one that LD_PRELOAD can hold. */
int ncref_preload_path(char path[PATH_MAX], struct ncref_error *err);

#endif

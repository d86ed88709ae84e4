/* ncref as a user-defined format of the host. */
#ifndef NCREF_LOADER_FORMAT_H
#define NCREF_LOADER_FORMAT_H

#include "loader/host.h"

/* Opens a set and gets it an ncid from the host. NC_ENOTNC leaves the name to the host. */
int ncref_format_open(const struct ncref_host *host, const char *name, int mode, bool is_parallel,
                      int *ncid);

#endif

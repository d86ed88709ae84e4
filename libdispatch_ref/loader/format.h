/* ncref as a user-defined format of the host. */
#ifndef NCREF_LOADER_FORMAT_H
#define NCREF_LOADER_FORMAT_H

#include "loader/host.h"

/* Opens a set and gets it an ncid from the host. False leaves the name to the host, and
 * true comes with the result in `status`. */
bool ncref_format_open(const struct ncref_host *host, const char *name, int mode, bool is_parallel,
                       int *ncid, int *status);

#endif

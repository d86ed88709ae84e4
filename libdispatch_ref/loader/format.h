/* ncref as a user-defined format of the host. */
#ifndef NCREF_LOADER_FORMAT_H
#define NCREF_LOADER_FORMAT_H

#include "loader/host.h"

#include <netcdf.h>
#include <netcdf_dispatch.h>

/* Opens a set and gets it an ncid from the host. False leaves the name to the host, and
 * true comes with the result in `status`. */
bool ncref_format_open(const struct ncref_host *host, const char *name, int mode, bool is_parallel,
                       int *ncid, int *status);
/* Creates a store, and gets it an ncid. See struct ncref_create_request. */
int ncref_format_create(const struct ncref_host *host, const char *name, int mode,
                        bool is_temporary, int *ncid);
/* The dispatch table if the ncid is ncref's, or null. */
const NC_Dispatch *ncref_format_table_of(const struct ncref_host *host, int ncid);

#endif

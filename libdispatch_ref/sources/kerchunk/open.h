/* Opening a file or an object that may be a JSON reference set. */
#ifndef NCREF_SOURCES_KERCHUNK_OPEN_H
#define NCREF_SOURCES_KERCHUNK_OPEN_H

#include "sources/zarr/store.h"

/* NC_ENOTNC if the location holds something else or, where it is only probed, cannot be read. The
 * message names the location. */
int ncref_json_set_open(const char *location, bool is_probe, struct ncref_store **store,
                        struct ncref_error *err);

#endif

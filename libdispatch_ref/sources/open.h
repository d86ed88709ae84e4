/* Recognising and opening whatever a user names. */
#ifndef NCREF_SOURCES_OPEN_H
#define NCREF_SOURCES_OPEN_H

#include "sources/zarr/store.h"

/* Opens the set or store at a path or URL as the user typed it, and reads its metadata.
 *
 * NC_ENOTNC means that it is not ncref's: the caller leaves it to the host in silence, or prints
 * the message if there is no host. That includes a URL that cannot be fetched, unless it is in a
 * bucket or its name says .json, .parq or .zarr. Every other failure is ncref's to report, and
 * names the location. */
int ncref_store_open(const char *name, struct ncref_store **store, struct ncref_error *err);

#endif

/* Recognising and opening a folder: a Zarr store or a Parquet reference store. */
#ifndef NCREF_REFS_FOLDER_H
#define NCREF_REFS_FOLDER_H

#include "refs/store.h"

/* The most that one metadata document may hold. */
#define NCREF_MAX_DOCUMENT_BYTES NCREF_GIB

/* `folder` does not end in '/'. NC_ENOTNC if it holds something else, or as ncref_probe_failure
 * says. The message names the location. */
int ncref_folder_open(const char *folder, bool is_probe, struct ncref_store **store,
                      struct ncref_error *err);

#endif

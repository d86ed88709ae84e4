/* Writing a store as a Parquet reference store that fsspec reads. */
#ifndef NCREF_REFS_PARQUET_WRITE_H
#define NCREF_REFS_PARQUET_WRITE_H

#include "refs/set_naming.h"

/* The store appears at the set's path whole or not at all. */
int ncref_parquet_set_write(struct ncref_set_naming *naming, struct ncref_error *err);

/* Whether a local folder holds no files but those of such a store, so that it may be replaced. */
bool ncref_parquet_folder_is_pure(const char *path);

#endif

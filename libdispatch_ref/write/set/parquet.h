/* Writing a store as a Parquet reference store that fsspec reads. */
#ifndef NCREF_WRITE_SET_PARQUET_H
#define NCREF_WRITE_SET_PARQUET_H

#include "write/set/contents.h"

/* The store appears at the set's path whole or not at all. */
int ncref_parquet_set_write(struct ncref_set_contents *contents, struct ncref_error *err);

/* Whether a local folder holds no files but those of such a store, so that it may be replaced. */
bool ncref_parquet_folder_is_pure(const char *path);

#endif

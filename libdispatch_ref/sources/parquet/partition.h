/* One file of a Parquet reference store as a flat block: 20 bytes a row, and each target once. */
#ifndef NCREF_SOURCES_PARQUET_PARTITION_H
#define NCREF_SOURCES_PARQUET_PARTITION_H

#include "model/index.h"

#include <inttypes.h>

#define NCREF_PARTITION_NAME "refs.%" PRIu64 ".parq"
#define NCREF_RECORD_SIZE 10000 /* of the sets that ncref writes; fsspec's default */
/* The member of .zmetadata that lists the partitions; see source.c. */
#define NCREF_PARTITIONS "ncref_partitions"

int ncref_partition_parse(const uint8_t *file, size_t size, uint64_t max_rows,
                          struct ncref_block *partition, struct ncref_error *err);

/* A row past the file's end is absent. */
void ncref_partition_get(const struct ncref_block *partition, uint64_t row, struct ncref_ref *ref);

#endif

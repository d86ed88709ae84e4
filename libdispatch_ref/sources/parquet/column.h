/* Decodes the pages of one column in one row group. */
#ifndef NCREF_SOURCES_PARQUET_COLUMN_H
#define NCREF_SOURCES_PARQUET_COLUMN_H

#include "sources/parquet/format.h"
#include "sources/parquet/thrift.h"

#define NCREF_NULL_CELL UINT64_MAX

#define NCREF_FAIL_PARQUET(err) NCREF_FAIL((err), NCREF_EBROKEN, "the Parquet file is damaged")

struct ncref_column_chunk {
    struct ncref_cursor pages; /* from the first to the end of the file */
    uint64_t type;
    uint64_t compression;
    bool is_optional;
    enum ncref_column column; /* says what its values must be, if it has any */
};

/* Fills a cell for each row: an integer, NCREF_NULL_CELL, or where a byte array starts in `pool`.
 * There it has its 32-bit length before it and a NUL after it. */
int ncref_parquet_read_column(const struct ncref_column_chunk *chunk, uint64_t *cells, size_t rows,
                              struct ncref_block *pool, struct ncref_error *err);

#endif

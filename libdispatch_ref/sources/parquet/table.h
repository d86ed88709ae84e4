/* Reads a Parquet file of references. */
#ifndef NCREF_SOURCES_PARQUET_TABLE_H
#define NCREF_SOURCES_PARQUET_TABLE_H

#include "sources/parquet/column.h"

/* Starts zeroed. A column that the file lacks is all null. See column.h for cells and the pool. */
struct ncref_parquet_table {
    size_t rows;
    struct ncref_block cells[NCREF_COLUMNS];
    struct ncref_block pool;
};

int ncref_parquet_table_read(struct ncref_parquet_table *table, const uint8_t *file, size_t size,
                             uint64_t max_rows, struct ncref_error *err);
void ncref_parquet_table_reset(struct ncref_parquet_table *table);

#endif

/* The numbers of parquet.thrift that reference files use, and those files' columns. */
#ifndef NCREF_SOURCES_PARQUET_FORMAT_H
#define NCREF_SOURCES_PARQUET_FORMAT_H

#include "base/block.h"
#include "sources/parquet/thrift.h"

#include <stdbool.h>
#include <string.h>

#define PARQUET_MAGIC "PAR1"
#define PARQUET_MAGIC_BYTES 4
#define PARQUET_LENGTH_BYTES 4
/* fsspec decodes inline bytes that start with this, as it does in JSON. */
#define PARQUET_BASE64 "base64:"
#define PARQUET_BASE64_BYTES 7

enum { TYPE_INT32 = 1, TYPE_INT64 = 2, TYPE_BYTE_ARRAY = 6 };
enum { REPETITION_REQUIRED, REPETITION_OPTIONAL };
enum { CONVERTED_UTF8 };
enum { ENCODING_PLAIN, ENCODING_PLAIN_DICTIONARY = 2, ENCODING_RLE, ENCODING_RLE_DICTIONARY = 8 };
enum { COMPRESSION_NONE, COMPRESSION_SNAPPY, COMPRESSION_GZIP, COMPRESSION_ZSTD = 6 };
enum { PAGE_DATA, PAGE_DICTIONARY = 2, PAGE_DATA_V2 };

/* Field ids, by struct. */
enum { FILE_VERSION = 1, FILE_SCHEMA, FILE_ROWS, FILE_ROW_GROUPS, FILE_CREATED_BY = 6 };
enum {
    SCHEMA_TYPE = 1,
    SCHEMA_REPETITION = 3,
    SCHEMA_NAME,
    SCHEMA_CHILDREN,
    SCHEMA_CONVERTED,
    SCHEMA_LOGICAL = 10
};
enum { LOGICAL_STRING = 1 };
enum { GROUP_COLUMNS = 1, GROUP_BYTES, GROUP_ROWS };
enum { CHUNK_FILE = 1, CHUNK_OFFSET, CHUNK_METADATA };
enum {
    COLUMN_TYPE = 1,
    COLUMN_ENCODINGS,
    COLUMN_PATH,
    COLUMN_COMPRESSION,
    COLUMN_VALUES,
    COLUMN_PLAIN_BYTES,
    COLUMN_STORED_BYTES,
    COLUMN_DATA_OFFSET = 9,
    COLUMN_DICTIONARY_OFFSET = 11,
    COLUMN_STATISTICS,
};
enum { STATISTICS_NULLS = 3 };
enum {
    HEADER_TYPE = 1,
    HEADER_PLAIN_BYTES,
    HEADER_STORED_BYTES,
    HEADER_CRC,
    HEADER_DATA,
    HEADER_DICTIONARY = 7,
    HEADER_DATA_V2,
};
/* The first two are also a dictionary page's. */
enum { DATA_VALUES = 1, DATA_ENCODING, DATA_DEFINITION_ENCODING, DATA_REPETITION_ENCODING };
enum { V2_VALUES = 1, V2_ENCODING = 4, V2_DEFINITION_BYTES, V2_REPETITION_BYTES, V2_IS_COMPRESSED };

enum ncref_column { NCREF_PATH, NCREF_OFFSET, NCREF_SIZE, NCREF_RAW, NCREF_COLUMNS };

extern const char *const ncref_column_names[NCREF_COLUMNS];

static inline bool ncref_column_holds_bytes(enum ncref_column column)
{
    return column == NCREF_PATH || column == NCREF_RAW;
}

static inline bool ncref_parquet_is_base64(const void *bytes, size_t size)
{
    return size >= PARQUET_BASE64_BYTES && memcmp(bytes, PARQUET_BASE64, PARQUET_BASE64_BYTES) == 0;
}

/* Runs a page's body through one of Parquet's compressions. `plain_size` is its size without. */
int ncref_parquet_run_codec(uint64_t compression, bool is_encoding, const void *bytes, size_t size,
                            size_t plain_size, struct ncref_block *result, struct ncref_error *err);

#define NCREF_NULL_CELL UINT64_MAX

#define NCREF_FAIL_PARQUET(err) NCREF_FAIL((err), NCREF_EBROKEN, "the Parquet file is damaged")

/* The pages of one column in one row group. */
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

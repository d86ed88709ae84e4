/* Makes the Parquet file of one partition, with the columns and compression that fsspec uses. */
#ifndef NCREF_WRITE_SET_PARQUET_ROWS_H
#define NCREF_WRITE_SET_PARQUET_ROWS_H

#include "sources/parquet/format.h"
#include "sources/zarr/store.h"

/* Values in Parquet's hybrid encoding, as repeated runs only. */
struct ncref_run_list {
    struct ncref_buf bytes;
    uint64_t value;
    uint64_t length; /* of the run that is not yet in `bytes` */
};

/* Starts zeroed. A failed allocation shows when the file is made. */
struct ncref_parquet_rows {
    uint64_t count;
    struct ncref_run_list is_defined[NCREF_COLUMNS];
    struct ncref_buf values[NCREF_COLUMNS]; /* plain; for paths, their dictionary */
    struct ncref_map paths;                 /* in the dictionary's order */
    struct ncref_run_list path_indices;
};

/* `path` stands in for the reference's target. */
void ncref_parquet_rows_add(struct ncref_parquet_rows *rows, const struct ncref_ref *ref,
                            const char *path);
/* Adds absent rows until there are `count`. */
void ncref_parquet_rows_pad(struct ncref_parquet_rows *rows, uint64_t count);

/* Makes the file in the empty `file`. After this, `rows` can only be reset. */
int ncref_parquet_rows_finish(struct ncref_parquet_rows *rows, struct ncref_buf *file,
                              struct ncref_error *err);
void ncref_parquet_rows_reset(struct ncref_parquet_rows *rows);

#endif

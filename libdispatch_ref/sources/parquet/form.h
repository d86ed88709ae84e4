/* Kerchunk's Parquet reference stores: .zmetadata, and ARRAY/refs.N.parq for every record_size
 * chunks of each array.
 *
 * A partition without chunks is not written, so a lost one would read as fill, and one from a store
 * that has since replaced this one could describe other chunks. ncref therefore adds to .zmetadata
 * the number and CRC-32C of each partition that it wrote, and whether they hold ranges:
 *     "ncref_partitions": {"ARRAY": {"written": [[NUMBER, CRC], ...]}} */
#ifndef NCREF_SOURCES_PARQUET_FORM_H
#define NCREF_SOURCES_PARQUET_FORM_H

#include "sources/zarr/store.h"

#include <inttypes.h>

#define NCREF_PARTITIONS "ncref_partitions"
#define NCREF_PARTITION_NAME "refs.%" PRIu64 ".parq"

extern const struct ncref_store_form ncref_parquet_form;

int ncref_parquet_locate_absent(const struct ncref_chunk_index *index, struct ncref_ref *ref,
                                struct ncref_error *err);
void ncref_parquet_note_absent_page(const struct ncref_chunk_index *index, uint64_t page);

/* The chunks in each partition, or 0 for a store of another form. */
uint64_t ncref_parquet_record_size(const struct ncref_store *store);

#endif

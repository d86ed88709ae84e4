/* Reads FlatBuffers in place. Every offset is checked as it is followed, so no pass over the whole
 * buffer comes first, and there is no limit on the number of tables. */
#ifndef NCREF_SOURCES_ICECHUNK_FLAT_H
#define NCREF_SOURCES_ICECHUNK_FLAT_H

#include "io/slice.h"

/* An offset that leads outside reads as if its field were absent, and sets `is_damaged`. So a run
 * of reads is checked once. */
struct ncref_flat {
    const uint8_t *bytes;
    size_t size;
    bool is_damaged;
};

/* A table is given by its position in the buffer, and a field by its slot in the schema. The
 * position 0 is a table that is absent, and has no fields. */
struct ncref_flat_vector {
    size_t start; /* 0 if it is absent */
    size_t count;
};

/* The little-endian number of `size` bytes at a position. */
uint64_t ncref_flat_load(struct ncref_flat *flat, size_t at, size_t size);

size_t ncref_flat_root(struct ncref_flat *flat);
size_t ncref_flat_table(struct ncref_flat *flat, size_t table, int slot);
/* 0 if it is absent. */
uint64_t ncref_flat_number(struct ncref_flat *flat, size_t table, int slot, size_t size);
/* Null if it is absent. */
const uint8_t *ncref_flat_struct(struct ncref_flat *flat, size_t table, int slot, size_t size);
/* A string or a vector of bytes. Its `start` is null if it is absent. */
struct ncref_slice ncref_flat_bytes(struct ncref_flat *flat, size_t table, int slot);
/* A vector that the schema requires, so that its absence is damage. */
struct ncref_flat_vector ncref_flat_vector(struct ncref_flat *flat, size_t table, int slot,
                                           size_t item_size);
/* The same for a vector of tables, and one of those. */
struct ncref_flat_vector ncref_flat_tables(struct ncref_flat *flat, size_t table, int slot);
size_t ncref_flat_table_at(struct ncref_flat *flat, struct ncref_flat_vector tables, size_t i);

#endif

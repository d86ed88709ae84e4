/* One array's map from chunk numbers to places in a list of references. A full grid costs 4 bytes a
 * chunk, and a sparse one costs what it holds. */
#ifndef NCREF_MODEL_CHUNK_TABLE_H
#define NCREF_MODEL_CHUNK_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NCREF_NO_PLACE UINT32_MAX

/* Starts zeroed but for `chunk_count`. */
struct ncref_chunk_table {
    uint64_t chunk_count;
    uint32_t *dense; /* for each chunk, its place plus one; or null, and then: */
    struct ncref_chunk_place *sparse;
    size_t sparse_count;
    size_t sparse_capacity;
};

/* Takes the dense form if that is the smaller for `count` chunks. False if memory ran out. */
bool ncref_chunk_table_expect(struct ncref_chunk_table *table, uint64_t count);
/* Places must ascend, and the last for a chunk wins. False if memory ran out. */
bool ncref_chunk_table_put(struct ncref_chunk_table *table, uint64_t chunk, uint32_t place);
/* Comes between the last put and the first get or next. */
void ncref_chunk_table_seal(struct ncref_chunk_table *table);
uint32_t ncref_chunk_table_get(const struct ncref_chunk_table *table, uint64_t chunk);
/* Steps through the chunks in ascending order, from a *cursor of 0 until NCREF_NO_PLACE. */
uint32_t ncref_chunk_table_next(const struct ncref_chunk_table *table, uint64_t *cursor,
                                uint64_t *chunk);
void ncref_chunk_table_reset(struct ncref_chunk_table *table);

#endif

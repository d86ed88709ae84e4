/* A store whose references are all in memory, 16 bytes each: a parsed JSON set, or a set being
 * made. Add an array's metadata, then its references in any order, and seal the store before use.
 */
#ifndef NCREF_SOURCES_KERCHUNK_MEMORY_STORE_H
#define NCREF_SOURCES_KERCHUNK_MEMORY_STORE_H

#include "model/chunk_table.h"
#include "model/ref_list.h"
#include "sources/zarr/store.h"

int ncref_memory_store_new(const char *location, struct ncref_store **store,
                           struct ncref_error *err);

/* Copies an inline, range or object reference. A later one for the same chunk wins. */
int ncref_memory_store_put(struct ncref_store *store, const struct ncref_node *node, uint64_t chunk,
                           const struct ncref_ref *ref, struct ncref_error *err);

void ncref_memory_store_seal(struct ncref_store *store);

/* For a parser, which meets references before it knows their arrays: it appends them to the list,
 * and later enters their places in the tables. A table is null if memory ran out. */
struct ncref_ref_list *ncref_memory_store_list(struct ncref_store *store);
struct ncref_chunk_table *ncref_memory_store_table(const struct ncref_node *node);

#endif

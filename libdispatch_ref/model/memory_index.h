/* A chunk index whose references are all in memory. */
#ifndef NCREF_MODEL_MEMORY_INDEX_H
#define NCREF_MODEL_MEMORY_INDEX_H

#include "model/ref_list.h"

/* The arrays of a data set share one list, so that each target's name is kept once. */
struct ncref_memory_index {
    struct ncref_chunk_index index;
    struct ncref_ref_list *list;
    /* Each chunk's place in that list. A full grid costs 4 bytes a chunk, and a sparse one costs
     * what it holds. */
    uint32_t *dense; /* for each chunk, its place plus one; or null, and then: */
    struct ncref_chunk_place *sparse;
    size_t sparse_count;
    size_t sparse_capacity;
};

/* All is borrowed. */
void ncref_memory_index_init(struct ncref_memory_index *memory, const char *name,
                             const struct ncref_layout *layout, struct ncref_ref_list *list);
/* Takes the dense form if that is the smaller for `count` chunks. False if memory ran out. */
bool ncref_memory_index_expect(struct ncref_memory_index *memory, uint64_t count);
/* Places must ascend, and the last for a chunk wins. False if memory ran out. */
bool ncref_memory_index_put(struct ncref_memory_index *memory, uint64_t chunk, uint32_t place);
/* Comes between the last put and the first look-up. */
void ncref_memory_index_seal(struct ncref_memory_index *memory);
void ncref_memory_index_reset(struct ncref_memory_index *memory);

#endif

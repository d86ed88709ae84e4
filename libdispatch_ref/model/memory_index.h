/* A chunk index whose references are all in memory. */
#ifndef NCREF_MODEL_MEMORY_INDEX_H
#define NCREF_MODEL_MEMORY_INDEX_H

#include "model/chunk_table.h"
#include "model/ref_list.h"

/* The arrays of a data set share one list, so that each target's name is kept once. */
struct ncref_memory_index {
    struct ncref_chunk_index index;
    struct ncref_ref_list *list;
    struct ncref_chunk_table table; /* places in that list; the owner seals and resets it */
};

/* All is borrowed. */
void ncref_memory_index_init(struct ncref_memory_index *memory, const char *name,
                             const struct ncref_layout *layout, struct ncref_ref_list *list);

#endif

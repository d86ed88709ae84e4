/* A data set's references, gathered by the target that they point to. */
#ifndef NCREF_MODEL_TARGETS_H
#define NCREF_MODEL_TARGETS_H

#include "base/map.h"
#include "base/ranges.h"
#include "model/condition.h"

struct ncref_stored_chunk {
    const struct ncref_chunk_index *index;
    uint64_t number;
    /* Of length 0 for a whole object, or for an inlined chunk. Of pieces, the first. */
    struct ncref_range range;
};

/* The chunks that lie in one target. */
struct ncref_target_chunks {
    struct ncref_ref ref;                  /* the whole target, for ncref_target_location */
    const struct ncref_chunk_index *index; /* the last that refers to it */
    uint64_t end;                          /* of its last range */
    struct ncref_condition *condition;     /* of all its references, or null */
    size_t count;
    struct ncref_stored_chunk *items; /* by array and number; null without `lists_chunks` */
    size_t capacity;
};

/* Starts zeroed. */
struct ncref_target_list {
    bool lists_chunks;        /* otherwise they are only counted */
    struct ncref_map by_name; /* as references write it, to struct ncref_target_chunks */
    struct ncref_target_chunks inlined;
};

struct ncref_chunk_counts {
    uint64_t inline_chunks;
    uint64_t inline_bytes;
    uint64_t referenced_chunks;
    uint64_t referenced_bytes; /* of those whose size the index tells */
};

/* Adds an array's references. It also adds to `counts`, and puts the runs of chunks that have no
 * reference into `absent`; either may be null. */
int ncref_target_list_gather(struct ncref_target_list *list, const struct ncref_chunk_index *index,
                             struct ncref_chunk_counts *counts, struct ncref_ranges *absent,
                             struct ncref_error *err);
/* Finds a target, or adds it without chunks. Null without memory. */
struct ncref_target_chunks *ncref_target_list_add(struct ncref_target_list *list, const char *name);
void ncref_target_list_reset(struct ncref_target_list *list);

#endif

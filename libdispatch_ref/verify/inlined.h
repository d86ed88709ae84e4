/* Which target each part of a set's inlined chunks came from, where the set tells. */
#ifndef NCREF_VERIFY_INLINED_H
#define NCREF_VERIFY_INLINED_H

#include "verify/chunk.h"

struct ncref_inlined_parts {
    struct ncref_shown_chunk *items;
    size_t count;
    size_t capacity;
};

/* `targets` lists the chunks, and has every target with a fingerprint. `parts` has a zeroed item
 * for each target, whose `items` the caller frees. */
int ncref_inlined_parts_find(const struct ncref_dataset *dataset,
                             const struct ncref_target_list *targets,
                             struct ncref_inlined_parts *parts, struct ncref_error *err);

#endif

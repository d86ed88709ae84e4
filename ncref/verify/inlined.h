/* A set's inlined chunks, and which target each part of them came from, where the set tells. */
#ifndef NCREF_VERIFY_INLINED_H
#define NCREF_VERIFY_INLINED_H

#include "model/dataset.h"
#include "scan/targets.h"

#define NCREF_NO_AXIS (-1)

/* What of an inlined chunk lies in `count` steps from `first` on along `axis`. These are all the
 * steps of the target, in its order. With NCREF_NO_AXIS, the target holds the whole variable. */
struct ncref_inlined_part {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    const struct ncref_target_use *use;
    int axis;
    uint64_t first;
    uint64_t count;
};

struct ncref_inlined_parts {
    struct ncref_inlined_part *items;
    size_t count;
    size_t capacity;
};

/* Starts zeroed. */
struct ncref_inlined {
    struct ncref_target_use *chunks; /* by array */
    size_t count;
    size_t capacity;
    struct ncref_inlined_parts *parts; /* for each target */
    size_t target_count;
};

/* `targets` is as in scan/targets.h, and has all targets that have a fingerprint. */
int ncref_inlined_find(const struct ncref_dataset *dataset, const struct ncref_map *targets,
                       struct ncref_inlined *inlined, struct ncref_error *err);
void ncref_inlined_reset(struct ncref_inlined *inlined);

#endif

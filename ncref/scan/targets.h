/* A store's references, gathered by target. */
#ifndef NCREF_SCAN_TARGETS_H
#define NCREF_SCAN_TARGETS_H

#include "base/ranges.h"
#include "sources/zarr/store.h"

struct ncref_target_use {
    const struct ncref_node *node;
    uint64_t chunk;
    struct ncref_range range; /* of length 0 for the whole object */
};

struct ncref_target_uses {
    struct ncref_ref ref;          /* the whole target, for ncref_ref_location */
    const struct ncref_node *node; /* the last array that refers to it */
    uint64_t end;                  /* of its last range */
    size_t count;
    struct ncref_target_use *items; /* by array and chunk; null unless they were asked for */
    size_t capacity;
};

struct ncref_tally {
    uint64_t inline_chunks;
    uint64_t inline_bytes;
    uint64_t referenced_chunks;
    uint64_t referenced_bytes;   /* of those whose size the store tells */
    uint64_t next_chunk;         /* after the last that has a reference */
    struct ncref_ranges *absent; /* if not null, it gets the runs of chunks without one */
};

/* Adds an array's references to a map from targets to their uses, and to `tally` if it is given. */
int ncref_target_uses_gather(const struct ncref_store *store, const struct ncref_node *node,
                             bool with_items, struct ncref_map *targets, struct ncref_tally *tally,
                             struct ncref_error *err);
/* The same for all arrays, with the items. */
int ncref_target_uses_gather_all(const struct ncref_store *store, struct ncref_map *targets,
                                 struct ncref_error *err);
/* Finds a target's uses, or adds it without any. Null without memory. */
struct ncref_target_uses *ncref_target_uses_add(struct ncref_map *targets, const char *target);
void ncref_target_uses_reset(struct ncref_map *targets);

#endif

/* How the chunks of a variable's inputs become arrays of the result: one if they can, else one for
 * each segment. */
#ifndef NCREF_JOIN_ARRANGEMENT_H
#define NCREF_JOIN_ARRANGEMENT_H

#include "join/storage.h"

/* Positions along the arrangement's `axis` that one stored array gives to a part. */
struct ncref_part_piece {
    const struct ncref_stored_form *form; /* null for a gap */
    uint64_t first;                       /* in the stored array */
    uint64_t count;
    uint64_t start; /* in the part */
    size_t part;
};

/* An array of the result, or a gap. */
struct ncref_part {
    const struct ncref_stored_form *form; /* of its first piece; null for a gap */
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t skipped;
    bool has_absent;
    union ncref_value absent; /* a string is borrowed */
    const struct ncref_node *node;
};

struct ncref_arrangement {
    int axis;      /* along which pieces lie in a part */
    int part_axis; /* along which parts follow each other */
    int rank;      /* at least 1 */
    bool is_segmented;
    bool has_targets;       /* not all its chunks are inline */
    struct ncref_map forms; /* a segment's address to its form, owned */
    struct ncref_part_piece *pieces;
    size_t piece_count, piece_capacity;
    struct ncref_part *parts;
    size_t part_count, part_capacity;
};

/* Gives either an arrangement, or null and a holding whose chunks none can take. */
int ncref_arrangement_new(const struct ncref_joined_var *joined, struct ncref_arrangement **result,
                          const struct ncref_holding **misfit, struct ncref_error *err);

/* Both accept null. */
void ncref_arrangement_free(struct ncref_arrangement *arrangement);
static inline bool ncref_arrangement_is_segmented(const struct ncref_arrangement *arrangement)
{
    return arrangement && arrangement->is_segmented;
}

/* references.c: puts the pieces' references into the parts' nodes. Reorders the pieces. */
int ncref_arrangement_write(struct ncref_arrangement *arrangement, struct ncref_store *store,
                            struct ncref_error *err);

#endif

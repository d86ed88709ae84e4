/* How the chunks of a variable's inputs become stored arrays of the result: one if they lie on one
 * grid, else one for each segment. */
#ifndef NCREF_JOIN_CHUNKS_ARRANGEMENT_H
#define NCREF_JOIN_CHUNKS_ARRANGEMENT_H

#include "join/inputs/values.h"

struct ncref_arrangement_spec {
    const struct ncref_step_range *ranges; /* which cover the variable in order; borrowed */
    size_t count;
    bool unpacks;           /* each segment keeps its own packing, and is unpacked as it is read */
    bool may_cut;           /* uncompressed chunks into smaller ones, to keep one array */
    union ncref_value fill; /* of the gaps, unless it unpacks */
};

/* The stored array of one segment of an input, with the axes that the result has. */
struct ncref_input_array {
    const struct ncref_input_var *from;
    const struct ncref_segment *segment;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t skipped;             /* positions that the segment does not show */
    struct ncref_item *codecs;    /* equal for arrays whose chunks decode alike */
    struct ncref_packing packing; /* zeroed unless the result unpacks */
    bool has_absent;              /* chunks, which read as `absent` */
    union ncref_value absent;
};

/* Positions along the arrangement's `axis` that an input's array gives to one of the result. */
struct ncref_array_piece {
    const struct ncref_input_array *array; /* null for a gap */
    uint64_t first;                        /* in that array */
    uint64_t count;
    uint64_t start; /* in the result's array, */
    size_t segment; /* which this segment shows */
};

struct ncref_arrangement {
    int axis;         /* along which pieces lie in an array */
    int segment_axis; /* along which segments follow each other */
    int rank;         /* at least 1 */
    bool unpacks;
    bool is_segmented;
    bool has_targets;        /* not all its chunks are inline */
    struct ncref_map arrays; /* the address of an input's segment to its array, owned */
    struct ncref_array_piece *pieces;
    size_t piece_count, piece_capacity;
    /* For each segment, a copy of its first piece's array, with the result's extents and absent
     * chunks. A gap has only a length. */
    struct ncref_input_array *segments;
    size_t segment_count, segment_capacity;
};

/* Leaves *result null if no arrangement is possible, and then names the input that is to blame, if
 * one is. */
int ncref_arrangement_new(const struct ncref_arrangement_spec *spec,
                          struct ncref_arrangement **result, const struct ncref_input_var **misfit,
                          struct ncref_error *err);
/* Accepts null. */
void ncref_arrangement_free(struct ncref_arrangement *arrangement);

/* references.c: gives the variable its segments and their references. Reorders the pieces. */
int ncref_arrangement_store(struct ncref_arrangement *arrangement, struct ncref_var *var,
                            struct ncref_error *err);

#endif

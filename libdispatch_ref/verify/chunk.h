/* A stored chunk as a part of a variable. */
#ifndef NCREF_VERIFY_CHUNK_H
#define NCREF_VERIFY_CHUNK_H

#include "model/dataset.h"
#include "model/targets.h"

#define NCREF_NO_AXIS (-1)

struct ncref_var_chunk {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    struct ncref_var_chunk *next_member; /* of a compound, whose members share their chunks */
    const struct ncref_stored_chunk *stored;

    /* Set if only a part of an inlined chunk is meant: what lies in the steps along `axis` that one
     * target gave, all of them and in its order. With NCREF_NO_AXIS, it gave the whole variable. */
    bool is_part;
    int axis;
    struct ncref_range steps;
};

/* A part of a variable in its own coordinates. */
struct ncref_var_box {
    const struct ncref_var *var;
    uint64_t start[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK]; /* its shape as it is stored, */
    uint64_t count[NCREF_MAX_RANK]; /* and what of that lies inside the variable */
};

/* Where the whole chunk lies. */
void ncref_var_chunk_box(const struct ncref_var_chunk *chunk, struct ncref_var_box *box);

/* Maps the name of each readable array to a struct ncref_var_chunk whose `stored` is the caller's
 * to set. */
int ncref_array_vars_init(struct ncref_map *array_vars, const struct ncref_dataset *dataset,
                          struct ncref_error *err);
void ncref_array_vars_reset(struct ncref_map *array_vars);

#endif

/* Where a chunk lies in its variable. */
#ifndef NCREF_VERIFY_BOX_H
#define NCREF_VERIFY_BOX_H

#include "model/dataset.h"

/* A part of a variable in its own coordinates. */
struct ncref_var_box {
    const struct ncref_var *var;
    uint64_t start[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK]; /* its shape as it is stored, */
    uint64_t count[NCREF_MAX_RANK]; /* and what of that lies inside the variable */
};

void ncref_var_box_of_chunk(const struct ncref_var *var, const struct ncref_segment *segment,
                            uint64_t number, struct ncref_var_box *box);

#endif

/* The result's groups, dimensions and global attributes, and the list of its variables. */
#ifndef NCREF_JOIN_VARIABLES_CATALOG_H
#define NCREF_JOIN_VARIABLES_CATALOG_H

#include "join/axis/axis.h"

/* A variable of the result, and the inputs' variables that go into it. */
struct ncref_joined_var {
    const char *path; /* "/g/v" */
    const char *name; /* as people write it: the path without its first slash */
    const struct ncref_input_var **inputs; /* in the axis's order; the first gives the attributes */
    size_t count, capacity;
    const struct ncref_input_var *withdrawn; /* a fixed one that the others replace, or null */
    int axis;                                /* of the joined dimension, or -1 */
    int rank;
    struct ncref_group *group; /* in the result, as are `dims` */
    struct ncref_dim *dims[NCREF_MAX_RANK];
    bool may_follow;      /* every input's may */
    bool is_refused;      /* it met an obstacle, and may have no inputs */
    bool has_small_steps; /* a few bytes each, so it is cheap to read from every input */
};

/* Whether an input's texts are narrower than the result's, and must be padded. */
static inline bool ncref_joined_var_pads(const struct ncref_joined_var *joined,
                                         const struct ncref_input_var *from)
{
    int last = joined->rank - 1;
    return from && from->var->type == NC_CHAR && last > joined->axis &&
           from->var->shape[from->var->rank - 1] < joined->dims[last]->length;
}

struct ncref_catalog {
    struct ncref_dim *dim;            /* the joined one, or null */
    struct ncref_map vars;            /* paths to struct ncref_joined_var, owned */
    struct ncref_map differing_attrs; /* names of global attributes */
};

/* Fills a zeroed catalog, which the caller resets also after a failure, and defines the groups and
 * dimensions in the new data set `result`. Grids that differ in size are obstacles. */
int ncref_catalog_build(const struct ncref_join_inputs *inputs, const struct ncref_axis *axis,
                        struct ncref_dataset *result, struct ncref_catalog *catalog,
                        struct ncref_error *err);
void ncref_catalog_reset(struct ncref_catalog *catalog);

#endif

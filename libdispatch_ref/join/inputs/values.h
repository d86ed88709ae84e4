/* Reading an input's values: as they are stored, or as physical values in common units. */
#ifndef NCREF_JOIN_INPUTS_VALUES_H
#define NCREF_JOIN_INPUTS_VALUES_H

#include "base/parallel.h"
#include "join/inputs/inputs.h"
#include "model/calendar.h"

/* Stands for a missing value among physical ones. */
#define NCREF_MISSING ((long double)NC_FILL_DOUBLE)

/* Consecutive steps of one input's variable. For a fixed variable it is the whole. */
struct ncref_step_range {
    const struct ncref_input_var *from; /* null for a gap */
    uint64_t first;                     /* in the input */
    uint64_t start;                     /* in the result */
    uint64_t count;
};

struct ncref_input_box {
    const struct ncref_input_var *from;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
};

struct ncref_input_box ncref_range_box(const struct ncref_step_range *range);
/* SIZE_MAX if that is too many. */
size_t ncref_input_box_size(const struct ncref_input_box *box);

typedef int ncref_slab_visitor(void *context, const struct ncref_input_box *box,
                               struct ncref_error *err);
/* Visits a range's box in slabs that are small enough to hold in memory. */
int ncref_range_each_slab(const struct ncref_step_range *range, ncref_slab_visitor *visit,
                          void *context, struct ncref_error *err);

/* Reads values in the variable's own type into a new array, for ncref_values_free. */
int ncref_input_box_read(const struct ncref_input_box *box, void **values, struct ncref_error *err);

/* Reads numbers into a new array: masked, unpacked, and moved to `units`. */
int ncref_input_box_read_physical(const struct ncref_input_box *box, const char *units,
                                  long double **values, struct ncref_error *err);

/* Finds how a variable's numbers move to `units`. False if they cannot. */
bool ncref_input_var_rebase(const struct ncref_input_var *from, const char *units,
                            struct ncref_rebase *rebase);

/* Runs tasks that mostly wait for their inputs, on enough threads to hide the wait. */
int ncref_read_in_parallel(size_t count, ncref_parallel_task *task, void *context,
                           struct ncref_error *err);

#endif

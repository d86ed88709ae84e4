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

/* Reads a range into a new array. Without `units` it gets the variable's own values, for
 * ncref_values_free. With them, even empty ones, it gets long doubles: masked, unpacked, and moved
 * to those units. Of a variable that `adds_axis` it gets one step. */
int ncref_range_read(const struct ncref_step_range *range, const char *units, void **values,
                     struct ncref_error *err);

/* All steps of a range, in slabs that are small enough to hold in memory. */
typedef void ncref_slab_visitor(void *context, const void *values, size_t count);
int ncref_range_each_slab(const struct ncref_step_range *range, const char *units,
                          ncref_slab_visitor *visit, void *context, struct ncref_error *err);

/* Finds how a variable's numbers move to `units`. False if they cannot. */
bool ncref_input_var_rebase(const struct ncref_input_var *from, const char *units,
                            struct ncref_rebase *rebase);

/* Runs tasks that mostly wait for their inputs, on enough threads to hide the wait. */
int ncref_read_in_parallel(size_t count, ncref_parallel_task *task, void *context,
                           struct ncref_error *err);

#endif

/* Reading the inputs' values, many inputs at once. */
#ifndef NCREF_JOIN_FETCH_H
#define NCREF_JOIN_FETCH_H

#include "join/plan.h"
#include "model/types.h"

/* Stands for a missing value among physical ones. */
#define NCREF_MISSING ((long double)NC_FILL_DOUBLE)

typedef int ncref_task(void *context, size_t number, struct ncref_error *err);

/* Runs tasks that mostly wait, on enough threads to hide the wait. Of several failures it reports
 * the one with the lowest number. */
int ncref_run_tasks(ncref_task *task, void *context, size_t count, struct ncref_error *err);

/* A box of one holding. */
struct ncref_holding_box {
    const struct ncref_holding *holding;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
};

/* A run's steps, or all of a variable that has none. */
struct ncref_holding_box ncref_holding_box_of(const struct ncref_run *run);
/* SIZE_MAX if that is too many. */
size_t ncref_holding_box_size(const struct ncref_holding_box *box);

typedef int ncref_slab_visitor(void *context, const struct ncref_holding_box *box,
                               struct ncref_error *err);
/* Visits a run's box in slabs that are small enough to hold in memory. */
int ncref_run_each_slab(const struct ncref_run *run, ncref_slab_visitor *visit, void *context,
                        struct ncref_error *err);

/* Reads values in the variable's own type into a new array, for ncref_values_free. */
int ncref_fetch_stored(const struct ncref_holding_box *box, void **values, struct ncref_error *err);

/* Reads a numeric variable masked, unpacked and rebased, into a new array. */
int ncref_fetch_physical(const struct ncref_holding_box *box, struct ncref_rebase rebase,
                         long double **values, struct ncref_error *err);

#endif

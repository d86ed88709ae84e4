/* What the files that make a plan share.
 *
 *   choice.c    the variables to copy          storage.c   chunks, shards and codecs
 *   exported.c  documents by way of netCDF     mirrored.c  documents straight from Zarr's
 *   attributes.c  what a subset makes false */
#ifndef NCREF_COPY_PLAN_PLANNER_H
#define NCREF_COPY_PLAN_PLANNER_H

#include "copy/plan/plan.h"

struct ncref_planner {
    struct ncref_copy_plan *plan; /* with room for all the source's groups and arrays */
    struct ncref_copy_options *options;
    bool *is_chosen; /* for each of the source's variables */
    bool is_subset;
    struct ncref_error *err;
};

int ncref_plan_choose_vars(struct ncref_planner *planner);

/* Each adds all groups and arrays to the plan. */
int ncref_plan_exported(struct ncref_planner *planner);
int ncref_plan_mirrored(struct ncref_planner *planner);

/* The last step, once each array knows its group. */
int ncref_plan_mend_attributes(struct ncref_planner *planner);

/* The part that --slice leaves of an axis of `length`; see ncref_axis_options_find. */
int ncref_plan_slice(struct ncref_planner *planner, const char *name, int axis, uint64_t length,
                     uint64_t *first, uint64_t *end);

/* Given an array's source, decides how it is stored, and exports `described` so. A mirrored array
 * keeps its byte order, and chunks that are of an awkward size. */
int ncref_plan_storage(struct ncref_planner *planner, struct ncref_copy_array *array,
                       const struct ncref_var *described, bool is_mirrored);

#endif

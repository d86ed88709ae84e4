/* The stages of a join along one dimension. join/nest/ runs them straight through. An append runs
 * the same ones, and in between says how each input takes part. */
#ifndef NCREF_JOIN_STAGES_H
#define NCREF_JOIN_STAGES_H

#include "join/variables/variables.h"

/* Starts zeroed but for the options and the inputs' nesting. Each part gets only the members that
 * it needs. */
struct ncref_join {
    const struct ncref_join_options *options;
    struct ncref_join_inputs inputs;
    struct ncref_map targets; /* see provenance/fingerprints.h */
    struct ncref_obstacles obstacles;
    struct ncref_axis axis;
    struct ncref_catalog catalog;
    struct ncref_var_plans plans;
    struct ncref_dataset *result;
};

/* Finds the joined dimension in sources that --attr has edited. The options name one at most. */
int ncref_join_open(struct ncref_join *join, const struct ncref_join_source *sources, size_t count,
                    struct ncref_error *err);
/* Reads the keys that order the steps. */
int ncref_join_read_keys(struct ncref_join *join, struct ncref_error *err);
/* Places the steps, and makes the result's variables. */
int ncref_join_build(struct ncref_join *join, const char *location, struct ncref_error *err);
/* Records where everything came from, reports, and hands the result over. */
int ncref_join_finish(struct ncref_join *join, struct ncref_dataset **joined,
                      struct ncref_error *err);
void ncref_join_reset(struct ncref_join *join);

#endif
